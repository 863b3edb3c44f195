//go:build chaos && linux

package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/inject"
)

const (
	subnet    = "10.77.0."
	diskBytes = 512 << 20
)

// machine is a network namespace and a small disk, with one daemon.
type machine struct {
	c             *cluster
	name, address string
	args          []string

	process *os.Process
	exited  chan struct{}
	// doomed is set while the daemon is expected to die.
	doomed atomic.Bool
}

func (c *cluster) newMachine(name string, number int) *machine {
	m := &machine{c: c, name: name, address: fmt.Sprint(subnet, number)}
	c.sh(fmt.Sprintf(`ip netns add %[1]s
		ip link add to-%[1]s type veth peer name eth0 netns %[1]s
		ip link set to-%[1]s master hub up
		ip -n %[1]s address add %[2]s/24 dev eth0
		ip -n %[1]s link set eth0 up
		ip -n %[1]s link set lo up
		mkdir %[3]s
		mount -t tmpfs -o size=%[4]d,mode=755 disk %[3]s`, name, m.address, m.disk(), diskBytes))
	c.t.Cleanup(func() { _ = syscall.Unmount(m.disk(), syscall.MNT_DETACH) })
	m.nft(`add table ip chaos; add chain ip chaos input { type filter hook input priority 0; }`)
	return m
}

func (m *machine) disk() string      { return filepath.Join(m.c.dir, m.name) }
func (m *machine) dir() string       { return filepath.Join(m.disk(), "state") }
func (m *machine) stallPath() string { return m.disk() + ".stall" }
func (m *machine) logPath() string   { return m.disk() + ".log" }

func (m *machine) command(args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=/run/netns/" + m.name}, args...)...)
}

func (m *machine) nft(rules string) { m.c.must(run(m.command("nft", rules))) }

// dropFrom makes the machine deaf to others, who still hear it.
func (m *machine) dropFrom(others ...*machine) {
	for _, other := range others {
		if other != m {
			m.nft("add rule ip chaos input ip saddr " + other.address + " drop")
		}
	}
}

func (m *machine) dropPercent(percent int) {
	m.nft(fmt.Sprintf("add rule ip chaos input iifname eth0 numgen random mod 100 < %d drop", percent))
}

// isolate pulls the machine's cable, and returns what puts it back.
func (m *machine) isolate() func() {
	m.c.sh("ip link set to-" + m.name + " nomaster")
	return func() { m.c.sh("ip link set to-" + m.name + " master hub") }
}

func (m *machine) mendNetwork() { m.nft("flush chain ip chaos input") }

// start starts the daemon, unless it runs.
func (m *machine) start(env ...string) {
	if m.alive() {
		return
	}
	log, err := os.OpenFile(m.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	m.c.must(err)
	defer log.Close()
	command := m.command(append([]string{program("bobbin")}, m.args...)...)
	command.Env = slices.Concat(m.c.env, env, []string{inject.EnvStall + "=" + m.stallPath()})
	command.Stdout, command.Stderr = log, log
	m.c.must(command.Start())
	exited := make(chan struct{})
	m.process, m.exited = command.Process, exited
	go func() {
		defer close(exited)
		if err := command.Wait(); !m.doomed.Load() {
			m.c.t.Errorf("%s %s died by itself (%v):\n%s", stamp(), m.name, err, m.logTail())
		}
	}()
}

func (m *machine) alive() bool {
	select {
	case <-m.exited:
		return false
	default:
		return m.exited != nil
	}
}

func (m *machine) kill() {
	if m.alive() {
		defer m.doomed.Store(m.doomed.Swap(true))
		_ = m.process.Kill()
		<-m.exited
	}
}

func (m *machine) logTail() string {
	log, _ := os.ReadFile(m.logPath())
	return string(log[max(0, len(log)-3000):])
}

// fill leaves the disk no room, and returns what makes room again.
func (m *machine) fill() func() {
	path := filepath.Join(m.disk(), "ballast")
	ballast, err := os.Create(path)
	m.c.must(err)
	defer ballast.Close()
	for size, step := int64(0), int64(diskBytes); step >= 4096; {
		if syscall.Fallocate(int(ballast.Fd()), 0, size, step) == nil {
			size += step
		} else {
			step /= 2
		}
	}
	return func() { m.c.must(os.Remove(path)) }
}

// processes lists the live processes on the machine, other than its daemon.
func (m *machine) processes() (pids []int) {
	here, err := os.Stat("/run/netns/" + m.name)
	m.c.must(err)
	paths, _ := filepath.Glob("/proc/[0-9]*/ns/net")
	for _, path := range paths {
		var pid int
		_, _ = fmt.Sscanf(path, "/proc/%d/", &pid)
		if there, err := os.Stat(path); err == nil && os.SameFile(here, there) && pid != m.process.Pid {
			if line := commandLine(pid); !strings.HasPrefix(line, "nft ") && !strings.HasPrefix(line, "nsenter ") {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func commandLine(pid int) string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.ReplaceAll(string(line), "\x00", " ")
}

func run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", command.Args, err, output)
	}
	return nil
}

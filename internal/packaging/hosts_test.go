//go:build packaged

package packaging

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// host is a systemd with its own name, network, processes and cgroups, and private changes to /etc, /usr, /var and /tmp.
type host struct {
	t     *testing.T
	shell *testcluster.Shell
	name  string
	pid   string // of its systemd, as this machine sees it
}

// newHost has the .deb in its home.
func newHost(t *testing.T, shell *testcluster.Shell, name string) *host {
	t.Helper()
	debs, _ := filepath.Glob("../../dist/bobbin_*_" + runtime.GOARCH + ".deb")
	if len(debs) != 1 {
		t.Fatalf("run `make dist` first; it has left %v", debs)
	}
	deb, _ := filepath.Abs(debs[0])
	script, _ := filepath.Abs("testdata/boot.sh")
	h := &host{t: t, name: name, shell: shell.With("HOME=/var/operator", "XDG_CONFIG_HOME=", "XDG_STATE_HOME=")}
	boot := h.shell.SpawnProgram(script, slices.Concat([]string{name, t.TempDir()}, newCgroups(t))...)
	testcluster.Eventually(t, name+" is up", func() bool {
		if boot.Exited() {
			t.Fatal(boot.Wait())
		}
		h.pid = strings.TrimSpace(readFile(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", boot.Pid())))
		program, _ := os.ReadFile("/proc/" + h.pid + "/comm")
		return string(program) == "systemd\n" && h.try("systemctl start systemd-journald").Code == 0
	})
	h.run("ln -s " + deb)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s: %s", name, h.try("journalctl --lines 25 --output cat").Stdout)
		}
	})
	return h
}

// newCgroups makes a group below this process's in every hierarchy, so that a systemd inside can reach no other.
func newCgroups(t *testing.T) (dirs []string) {
	name := "bobbin-test-" + rand.Text()
	for membership := range strings.Lines(readFile(t, "/proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(membership), ":", 3)
		filter := []string{"--types", "cgroup", "--options", fields[1]}
		if fields[1] == "" {
			filter = []string{"--types", "cgroup2"}
		}
		mount, err := exec.Command("findmnt", append(filter, "--first-only", "--noheadings", "--output", "TARGET")...).Output()
		must(t, err)
		parent := filepath.Join(strings.TrimSpace(string(mount)), fields[2])
		group := cgroup.Group{Unified: filepath.Join(parent, name)}
		if parent == cgroup.Own().Unified {
			group, err = cgroup.NewRoot(name) // Only it has controllers to hand on.
			must(t, err)
		}
		must(t, group.Create(cgroup.Limits{}))
		t.Cleanup(func() {
			testcluster.Eventually(t, "the removal of "+group.Unified, func() bool { return group.Remove() == nil })
		})
		leaf := group.Child("host")
		for _, dir := range []string{group.Unified, leaf.Unified} {
			must(t, os.MkdirAll(dir, 0o755))
			if fields[1] == "cpuset" { // A new one has no processor and no memory.
				for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
					must(t, os.WriteFile(filepath.Join(dir, file), []byte(readFile(t, filepath.Join(parent, file))), 0))
				}
			}
		}
		dirs = append(dirs, leaf.Unified)
	}
	return dirs
}

func (h *host) spawn(script string) *testcluster.Process {
	return h.shell.SpawnProgram("nsenter", "--target", h.pid, "--all", "bash", "-c", "cd || exit\n"+script)
}

func (h *host) try(script string) testcluster.Result {
	h.t.Helper()
	return h.spawn(script).Wait()
}

func (h *host) run(script string) string {
	h.t.Helper()
	result := h.try("set -eo pipefail\n" + script)
	if result.Code != 0 {
		h.t.Fatalf("%s$ %s: %s", h.name, script, result)
	}
	return result.Stdout
}

func (h *host) await(script string) {
	h.t.Helper()
	testcluster.Eventually(h.t, h.name+"$ "+script, func() bool { return h.try(script).Code == 0 })
}

// newNetwork joins hosts on a bridge that has no way out. Each has an address of both kinds, and
// the name of every second one resolves to IPv6 alone. All can log in to the first by SSH.
func newNetwork(t *testing.T, names ...string) map[string]*host {
	shell := testcluster.NewShell(t)
	hosts, known := map[string]*host{}, []string{"127.0.0.1 localhost"}
	bridge := newHost(t, shell, "bridge")
	bridge.run("ip link add br0 up type bridge")
	key := bridge.run("ssh-keygen -q -t ed25519 -N '' -f key; cat key")
	for i, name := range names {
		addresses := []string{fmt.Sprintf("10.77.0.%d", i+1), fmt.Sprintf("fd77::%d", i+1)}
		known = append(known, addresses[i%2]+" "+name)
		h := newHost(t, shell, name)
		plug := fmt.Sprintf("ip link add to-%s type veth peer name eth0 netns %s; ip link set to-%[1]s master br0 up", name, h.pid)
		if result := shell.SpawnProgram("nsenter", "--target", bridge.pid, "--net", "sh", "-ec", plug).Wait(); result.Code != 0 {
			t.Fatal(result)
		}
		h.run(fmt.Sprintf("ip address add %s/24 dev eth0; ip address add %s/64 dev eth0 nodad; ip link set eth0 up", addresses[0], addresses[1]))
		h.run(fmt.Sprintf(`umask 077; mkdir .ssh; cd .ssh; echo '%s' >id_ed25519
			ssh-keygen -y -f id_ed25519 >authorized_keys; echo "* $(cat authorized_keys)" >known_hosts`, key))
		hosts[name] = h
	}
	for _, h := range hosts {
		h.run(fmt.Sprintf("echo '%s' >/run/hosts; mount --bind /run/hosts /etc/hosts", strings.Join(known, "\n")))
	}
	hosts[names[0]].run(`id sshd || useradd --system sshd; mkdir /run/sshd
		"$(command -v sshd)" -f /dev/null -h ~/.ssh/id_ed25519 -o 'Subsystem sftp internal-sftp' -o PasswordAuthentication=no`)
	return hosts
}

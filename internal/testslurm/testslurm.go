//go:build slurm

// Package testslurm starts a real, one-node Slurm on loopback. It unpacks Debian's
// packages into the user's cache folder, since installing them would start their services.
package testslurm

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// Partition is the cluster's only one. It has 8 CPUs.
const Partition = "batch"

const install = `set -e
mkdir -p "$1.part" && cd "$1.part"
packages="slurmctld slurmd slurm-client slurm-wlm-basic-plugins libhwloc15 liblua5.1-0 libmunge2"
apt-get download -qq $packages || { apt-get update -qq && apt-get download -qq $packages; }
for package in *.deb; do dpkg-deb -x "$package" . && rm "$package"; done
mv "$1.part" "$1"`

// Slurm is a running cluster.
type Slurm struct {
	// Env holds the variables, each NAME=VALUE, under which Slurm's commands reach it.
	Env  []string
	root string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Start returns a cluster that is stopped when the test ends.
func Start(t testing.TB) *Slurm {
	t.Helper()
	root, dir := filepath.Join(must(os.UserCacheDir()), "bobbin", "slurm"), t.TempDir()
	if _, err := os.Stat(root); err != nil {
		if out, err := exec.Command("sh", "-c", install, "sh", root).CombinedOutput(); err != nil {
			t.Fatalf("unpacking Slurm: %v\n%s", err, out)
		}
	}
	// Slurm listens either everywhere or on the address of the host name.
	host, _, _ := strings.Cut(must(os.Hostname()), ".")
	address := must(net.ResolveIPAddr("ip4", host))
	if !address.IP.IsLoopback() {
		t.Fatalf("the host name must resolve to loopback, not %s, as this Slurm has no authentication", address)
	}
	lib := must(filepath.Glob(root + "/usr/lib/*-linux-gnu"))[0]
	config := filepath.Join(dir, "slurm.conf")
	settings := []string{
		"ClusterName=test", "PluginDir=" + lib + "/slurm-wlm", "MailProg=/bin/true",
		fmt.Sprintf("SlurmctldHost=%s(%s)", host, address), "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny",
		"SlurmctldPort=" + freePort(address), "SlurmdPort=" + freePort(address),
		"SlurmUser=" + must(user.Current()).Username, "SlurmdUser=" + must(user.Current()).Username,
		"AuthType=auth/none", "CredType=cred/none", "ProctrackType=proctrack/pgid",
		"StateSaveLocation=" + dir, "SlurmdSpoolDir=" + dir, "SlurmctldPidFile=" + dir + "/ctld.pid", "SlurmdPidFile=" + dir + "/d.pid",
		"SelectType=select/cons_tres", "SelectTypeParameters=CR_CPU_Memory", "SlurmdParameters=config_overrides",
		"SchedulerParameters=batch_sched_delay=0,sched_min_interval=0",
		fmt.Sprintf("NodeName=%s NodeAddr=%s CPUs=8 RealMemory=16384", host, address),
		"PartitionName=" + Partition + " Nodes=ALL Default=YES",
	}
	if err := os.WriteFile(config, []byte(strings.Join(settings, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := &Slurm{root: root, Env: []string{
		"SLURM_CONF=" + config, "PATH=" + root + "/usr/bin:" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + lib + ":" + lib + "/slurm-wlm",
	}}
	s.startDaemon(t, "slurmctld-wlm", "-D")
	testcluster.Eventually(t, "Slurm's controller is up", func() bool { return strings.Contains(s.output("scontrol", "ping"), "is UP") })
	s.startDaemon(t, "slurmd-wlm", "-D", "-d", root+"/usr/sbin/slurmstepd-wlm")
	testcluster.Eventually(t, "Slurm's node is idle", func() bool { return s.output("sinfo", "-h", "-o", "%t") == "idle" })
	t.Cleanup(func() {
		s.output("scancel", "--me")
		testcluster.Eventually(t, "Slurm's jobs have ended", s.Idle)
	})
	return s
}

// Idle reports whether no job is pending or running.
func (s *Slurm) Idle() bool { return s.output("squeue", "-h") == "" }

func (s *Slurm) command(path string, args ...string) *exec.Cmd {
	command := exec.Command(s.root+path, args...)
	command.Env = append(os.Environ(), s.Env...)
	return command
}

func (s *Slurm) output(name string, args ...string) string {
	out, _ := s.command("/usr/bin/"+name, args...).CombinedOutput()
	return strings.TrimSpace(string(out))
}

func (s *Slurm) startDaemon(t testing.TB, name string, args ...string) {
	t.Helper()
	daemon := s.command("/usr/sbin/"+name, args...)
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = daemon.Process.Signal(syscall.SIGTERM)
		_ = daemon.Wait()
	})
}

func freePort(address *net.IPAddr) string {
	listener := must(net.Listen("tcp", address.String()+":0"))
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

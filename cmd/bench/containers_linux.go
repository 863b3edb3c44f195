package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

var _ = register(row{
	name:    "containers",
	about:   "one node: its memory, submit to running, and /bin/true in many containers, with what they leave (containers=1000, slots=32)",
	measure: measureContainers,
	peers:   []string{"slurm.sh", "nomad.sh latency batch"},
	ratios: []ratio{
		{"batch1000", "slurm.batch1000", 5}, {"batch1000", "nomad.batch1000", 5},
		{"submit_to_running_p50", "nomad.submit_to_running_p50", 2}, {"idle_rss.node", "nomad.idle_rss.client", 3},
	},
})

// A nodeBench is a cluster of three managers and one node.
type nodeBench struct {
	*cluster
	daemon int
	slots  int
}

func measureContainers(r *run) error {
	slots := r.size("slots", 32)
	c, err := r.cluster(devcluster.Options{Managers: 3, Nodes: 1, NodeCores: slots, NodeMemoryBytes: int64(slots) * units.GiB})
	if err != nil {
		return err
	}
	daemons := c.Status(r.ctx)
	b := nodeBench{c, daemons[len(daemons)-1].Pid, slots}
	for _, step := range []func() error{b.idle, b.submitToRunning, b.memoryPerContainer, b.batch} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// shell prepares a run of the shell example.
func (b nodeBench) shell(count int, argv ...string) *exec.Cmd {
	program, err := b.run.program("examples/shell")
	command := exec.CommandContext(b.run.ctx, program, append([]string{"-n", strconv.Itoa(count), "--"}, argv...)...)
	command.Env, command.Err = append(os.Environ(), "BOBBIN_PROFILE="+b.Profile()), err
	return command
}

func (b nodeBench) runShell(count int, argv ...string) error {
	if output, err := b.shell(count, argv...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func (b nodeBench) idle() error {
	time.Sleep(5 * time.Second)
	daemon, err := proc.Find(b.daemon)
	b.run.report("idle_rss.node", float64(daemon.ResidentBytes)/units.MiB, "MiB")
	return err
}

// submitToRunning has the program write down when it started. Each run finds the node with no supervisor to spare.
func (b nodeBench) submitToRunning() error {
	stamp := filepath.Join(b.run.dir, "started")
	for range 11 {
		for _, spare := range proc.Scan()[b.daemon] {
			spare.Signal(syscall.SIGKILL)
		}
		if err := b.await("the spare supervisors' end", func() bool { return len(proc.Scan()[b.daemon]) == 0 }); err != nil {
			return err
		}
		began := time.Now()
		if err := b.runShell(1, "/bin/sh", "-c", `date +%s%N >"$0"`, stamp); err != nil {
			return err
		}
		text, _ := os.ReadFile(stamp)
		nanos, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if err != nil {
			return err
		}
		b.run.report("submit_to_running_p50", time.Unix(0, nanos).Sub(began).Seconds(), "s")
	}
	return nil
}

// memoryPerContainer counts the daemon's growth and the supervisors, without the pages of the binary that all share.
func (b nodeBench) memoryPerContainer() error {
	daemon, err := proc.Find(b.daemon)
	if err != nil {
		return err
	}
	before := daemon.PrivateBytes()
	sleepers := b.shell(b.slots, "sleep", "2")
	if err := sleepers.Start(); err != nil {
		return err
	}
	err = b.await("the containers", func() bool { return len(proc.Scan().Descendants(daemon.ID)) == 2*b.slots })
	added := daemon.PrivateBytes() - before
	for _, supervisor := range proc.Scan()[b.daemon] {
		added += supervisor.PrivateBytes()
	}
	b.run.report("memory_per_container", float64(added)/float64(b.slots)/units.MiB, "MiB")
	return cmp.Or(sleepers.Wait(), err)
}

func (b nodeBench) batch() error {
	count, began := b.run.size("containers", 1000), time.Now()
	if err := b.runShell(count, "/bin/true"); err != nil {
		return err
	}
	b.run.report(fmt.Sprint("batch", count), time.Since(began).Seconds(), "s")
	if err := b.await("a clean node", func() bool { return len(b.leftOver()) == 0 }); err != nil {
		return fmt.Errorf("%w: %.500v", err, strings.Join(b.leftOver(), " "))
	}
	daemon, err := procfs.NewProc(b.daemon)
	if err != nil {
		return err
	}
	descriptors, err := daemon.FileDescriptorsLen()
	b.run.report("descriptors_after_batch", float64(descriptors), "open")
	return err
}

// leftOver lists the processes, folders and cgroups that the node holds for containers.
func (b nodeBench) leftOver() (left []string) {
	dir, own := b.DaemonDir("node1"), cgroup.Own()
	patterns := []string{dir + "/*/container_e*", dir + "/logs/*/container_e*"}
	for _, parent := range []string{own.Memory, own.CPU, own.Pids, own.Unified, filepath.Dir(own.Unified)} {
		patterns = append(patterns, parent+"/bobbin-node1-*/container_e*_"+b.clusterStamp()+"_*")
	}
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		left = append(left, matches...)
	}
	for _, child := range proc.Scan()[b.daemon] {
		left = append(left, strconv.Itoa(child.PID))
	}
	return left
}

// clusterStamp is the part of every id that tells this cluster's cgroups from another's.
func (b nodeBench) clusterStamp() string {
	applications, _ := os.ReadDir(filepath.Join(b.DaemonDir("node1"), "logs"))
	return strings.Split(applications[0].Name(), "_")[1]
}

func (b nodeBench) await(what string, done func() bool) error {
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) || b.run.ctx.Err() != nil {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
	return nil
}

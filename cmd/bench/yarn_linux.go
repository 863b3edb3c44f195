package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/internal/compat"
	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

// Both rows have one manager and one node, and run the same Java client and master.
var (
	_ = register(row{
		name: "hadoop", measure: measureHadoopDoor, peers: []string{"yarn.sh"},
		ratios: []ratio{{"hadoop.master_start", "yarn.master_start", 3}, {"hadoop.containers", "yarn.containers", 2}, {"hadoop.idle_rss", "yarn.idle_rss", 5}},
		about:  "through YARN's own client: idle memory, a master's start, and short containers (containers=200, slots=32)",
	})
	_ = register(row{
		name: "hadoop-yarn", onRequest: true, measure: measureYARN,
		about: "the same on Hadoop YARN, for peers/yarn.sh to run; both need internal/compat/clients/install.sh yarn",
	})
)

// yarnNode has room for the master and for that many containers of 512 MiB.
func yarnNode(r *run) (cores, mib int) {
	cores = r.size("slots", 32) + 1
	return cores, cores * 512
}

func measureHadoopDoor(r *run) error {
	tools, err := compat.Find("yarn")
	if err != nil {
		return errors.Join(errMissing, err)
	}
	cores, mib := yarnNode(r)
	c, err := r.cluster(devcluster.Options{Managers: 1, Nodes: 1, NodeCores: cores, NodeMemoryBytes: int64(mib) * units.MiB, NodeArgs: []string{"--cpu-burst"}})
	if err != nil {
		return err
	}
	conf := filepath.Join(r.dir, "conf")
	if output, err := exec.CommandContext(r.ctx, c.Binary, "hadoop-config", conf, "--profile", c.Profile()).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	var pids []int
	for _, daemon := range c.Status(r.ctx) {
		pids = append(pids, daemon.Pid)
	}
	return timeLaunches(r, "hadoop", tools, conf, pids)
}

func measureYARN(r *run) error {
	tools, err := compat.Find("yarn")
	if err != nil {
		return err
	}
	cores, mib := yarnNode(r)
	yarn, err := tools.StartYARN(r.ctx, compat.YARNOptions{Dir: r.dir, Cores: cores, MiB: mib, CapacityConfig: compat.Source("capacity-scheduler.xml")})
	r.cleanup(yarn.Stop)
	if err != nil {
		return err
	}
	return timeLaunches(r, "yarn", tools, yarn.ConfDir, yarn.Pids())
}

func timeLaunches(r *run, name string, tools compat.Tools, conf string, daemons []int) error {
	var resident uint64
	for _, pid := range daemons {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return err
		}
		status, err := process.NewStatus()
		if err != nil {
			return err
		}
		resident += status.VmRSS
	}
	r.report(name+".idle_rss", float64(resident)/units.MiB, "MiB")

	jar, err := tools.Jar(r.ctx, "Launches", "yarn")
	if err != nil {
		return err
	}
	client := exec.CommandContext(r.ctx, "sh", "-c", `[ ! -e "$0/env.sh" ] || . "$0/env.sh"; exec "$@"`, conf,
		"java", "-cp", conf+":"+jar+":"+tools.ClientPath(), "Launches", "client", r.dir, strconv.Itoa(r.size("containers", 200)))
	output, err := client.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Errorf("%w: %s", err, failed.Stderr[max(0, len(failed.Stderr)-2000):])
	}
	for line := range strings.Lines(string(output)) {
		figure, text, _ := strings.Cut(strings.TrimSpace(line), "\t")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return err
		}
		r.report(name+"."+figure, value, "ms")
	}
	return err
}

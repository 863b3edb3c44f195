package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

var (
	_ = register(row{
		name: "commands", about: "commands=10000 of /bin/true on 2 slots, from command to exit, beside xargs -P2", measure: measureCommands,
		peers: []string{"parallel.sh", "hyperqueue.sh rate_no_output"},
		ratios: []ratio{
			{"commands.yarn_client", "bobbin.commands.xargs", 0.7}, {"commands.yarn_cluster", "bobbin.commands.xargs", 0.7},
			{"commands.yarn_client", "parallel.rate", 5}, {"commands.yarn_client", "hyperqueue.rate_no_output", 1},
		},
	})
	_ = register(row{name: "array", about: "an array of indices=1000000: time until it is accepted, and the driver's memory after done=5000 of them", measure: measureArray})
)

// bobbin returns a command whose state stays in the run's folder.
func (c *cluster) bobbin(args ...string) *exec.Cmd {
	command := exec.CommandContext(c.run.ctx, c.Binary, append([]string{"--profile", c.Profile()}, args...)...)
	command.Env = append(os.Environ(), "XDG_STATE_HOME="+filepath.Join(c.run.dir, "state"))
	return command
}

// warmCluster has 4 cores, and has stored the bobbin program on its managers and nodes.
func (r *run) warmCluster() (*cluster, error) {
	c, err := r.cluster(devcluster.Options{Managers: 3, Nodes: 2, NodeCores: 2})
	if err == nil {
		_, err = elapsed(c.bobbin("run", "--array", "1-100", "--num-executors", "2", "--", "/bin/true"))
	}
	return c, err
}

func measureCommands(r *run) error {
	c, err := r.warmCluster()
	if err != nil {
		return err
	}
	tasks := r.size("commands", 10_000)
	rate := func(command *exec.Cmd) (float64, error) {
		seconds, err := elapsed(command)
		return float64(tasks) / seconds, err
	}
	xargs := exec.CommandContext(r.ctx, "xargs", "-P2", "-n1", "/bin/true")
	xargs.Stdin = strings.NewReader(strings.Repeat("1\n", tasks))
	limit, err := rate(xargs)
	if err != nil {
		return err
	}
	r.report("commands.xargs", limit, "tasks/s")
	for _, way := range [][]string{
		{"local", "--master", "local[2]"},
		{"yarn_client", "--num-executors", "2"},
		{"yarn_cluster", "--num-executors", "2", "--deploy-mode", "cluster"},
	} {
		ours, err := rate(c.bobbin(append(append([]string{"run", "--array", "1-" + strconv.Itoa(tasks)}, way[1:]...), "--", "/bin/true")...))
		if err != nil {
			return err
		}
		r.report("commands."+way[0], ours, "tasks/s")
		r.report("commands."+way[0]+".of_xargs", 100*ours/limit, "%")
	}
	return nil
}

func measureArray(r *run) error {
	c, err := r.cluster(devcluster.Options{Managers: 3, Nodes: 2, NodeCores: 2})
	if err != nil {
		return err
	}
	indices := r.size("indices", 1_000_000)
	start := time.Now()
	said, err := c.bobbin("run", "--deploy-mode", "cluster", "--detach", "--num-executors", "2", "--array", "1-"+strconv.Itoa(indices), "--", "/bin/true").Output()
	if err != nil {
		return err
	}
	r.report("array.accepted", time.Since(start).Seconds(), "s")
	id, enough := strings.TrimSpace(string(said)), int64(min(r.size("done", 5000), indices/2))
	for app, err := range c.admin.Watch(r.ctx, id) {
		if err != nil {
			return err
		}
		if items := app.GetProgress().GetItems(); len(items) > 0 && items[0].Done >= enough {
			break
		}
	}
	app, err := c.admin.StatusWithContainers(r.ctx, id)
	for _, container := range app.GetContainers() {
		if container.Role == api.ContainerRole_CONTAINER_ROLE_MASTER && container.State == api.ContainerState_CONTAINER_STATE_RUNNING {
			return r.reportPeak("array.driver_peak_rss", int(container.Pid))
		}
	}
	if err == nil {
		err = fmt.Errorf("%s has no driver: %s", id, app.Diagnostics)
	}
	return err
}

func (r *run) reportPeak(name string, pid int) error {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	status, err := process.NewStatus()
	r.report(name, float64(status.VmHWM)/units.MiB, "MiB")
	return err
}

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

var (
	_ = register(row{
		name: "tasks", about: "empty tasks a second, and small jobs' latency, on 2 warm executors (tasks=100000)", measure: measureTasks,
		peers: []string{"spark.sh standalone tasks100k latency", "ray.sh"},
		ratios: []ratio{
			{"tasks.rate", "spark.standalone.tasks100k.rate", 20}, {"tasks.rate", "ray.tasks10k.rate", 0},
			{"tasks.one_task_p50", "ray.one_task_p50", 2}, {"tasks.shuffle_p50", "spark.standalone.latency.shuffle_p50", 10},
		},
	})
	_ = register(row{
		name: "cold", about: "a 2-task job in yarn cluster mode, from command to exit", measure: measureCold,
		peers:  []string{"spark.sh standalone cold"},
		ratios: []ratio{{"cold.known_program_p50", "spark.standalone.cold.wall", 30}, {"cold.new_program", "spark.standalone.cold.wall", 30}},
	})
	_ = register(row{name: "wide", about: "a stage of a million tasks, in a driver of 512 MiB (tasks=1000000)", measure: measureWide})
)

var emptyTasks = graph.Define("empty", func(b *graph.Builder, tasks int) graph.Action[graph.Outcome] {
	return graph.Action[graph.Outcome]{
		Final: b.Node(graph.Node{Name: "empty", Partitions: tasks}),
		Task:  func(*graph.Task) ([]byte, error) { return nil, nil },
		Drive: graph.RunAll,
	}
})

var smallShuffle = dataset.Define("small shuffle", func(b *dataset.Builder, n int) dataset.Action[[]dataset.Pair[int, int]] {
	pairs := dataset.MapPairs(dataset.Range(b, n, dataset.Partitions(2)), func(i int) (int, int) { return i % 2, 1 })
	return dataset.ReduceByKey(pairs, dataset.Sum, dataset.Partitions(2)).Collect()
})

// measureTasks makes this process the driver, with default settings, under yarn in client mode.
func measureTasks(r *run) error {
	c, err := r.cluster(devcluster.Options{Managers: 3})
	if err != nil {
		return err
	}
	config := cm.NewConfig()
	config.Profile, config.Executor.Count = c.Profile(), 2
	driver, err := appmaster.NewContext(r.ctx, appmaster.Options{Config: config})
	if err != nil {
		return err
	}
	defer driver.Close()
	empty := func(tasks int) func() error {
		return func() error {
			_, err := emptyTasks.Run(driver, tasks)
			return err
		}
	}
	tasks := r.size("tasks", 100_000)
	for _, job := range []struct {
		name, unit string
		times      int
		run        func() error
		figure     func(seconds float64) float64
	}{
		{"tasks.rate", "tasks/s", 3, empty(tasks), func(seconds float64) float64 { return float64(tasks) / seconds }},
		{"tasks.one_task_p50", "ms", 200, empty(1), milliseconds},
		{"tasks.shuffle_p50", "ms", 200, func() error {
			sums, err := smallShuffle.Run(driver, 4)
			if err == nil && (len(sums) != 2 || sums[0].Value != 2 || sums[1].Value != 2) {
				return fmt.Errorf("the shuffle gave %v", sums)
			}
			return err
		}, milliseconds},
	} {
		seconds, err := warmMedian(job.times, job.run)
		if err != nil {
			return err
		}
		r.report(job.name, job.figure(seconds), job.unit)
	}
	self, err := newMeter(os.Getpid())
	if err != nil {
		return err
	}
	err = empty(5 * tasks)()
	cpu, _ := self.lap()
	r.report("tasks.driver_cpu", cpu/float64(5*tasks), "µs")
	return err
}

func milliseconds(seconds float64) float64 { return 1000 * seconds }

// warmMedian returns the median seconds of so many runs, after as many to warm up.
func warmMedian(times int, run func() error) (float64, error) {
	seconds := make([]float64, 2*times)
	for i := range seconds {
		began := time.Now()
		if err := run(); err != nil {
			return 0, err
		}
		seconds[i] = time.Since(began).Seconds()
	}
	return median(seconds[times:]), nil
}

// noop submits the example in cluster mode, and returns the time that its job took.
func (c *cluster) noop(tasks int) (time.Duration, error) {
	program, err := c.run.program("examples/noop")
	if err != nil {
		return 0, err
	}
	out, err := exec.CommandContext(c.run.ctx, c.Binary, "submit", "--profile", c.Profile(),
		"--deploy-mode", "cluster", "--num-executors", "2", program, strconv.Itoa(tasks)).Output()
	if err != nil {
		return 0, fmt.Errorf("submitting noop: %w", err)
	}
	var took string
	if _, err := fmt.Sscanf(string(out), strconv.Itoa(tasks)+" tasks in %s", &took); err != nil {
		return 0, fmt.Errorf("noop printed %q: %w", out, err)
	}
	return time.ParseDuration(took)
}

// The first submit also stores the program on the managers and fetches it to the nodes.
func measureCold(r *run) error {
	c, err := r.cluster(devcluster.Options{Managers: 3})
	if err != nil {
		return err
	}
	submit := func() error {
		_, err := c.noop(2)
		return err
	}
	began := time.Now()
	if err := submit(); err != nil {
		return err
	}
	r.report("cold.new_program", time.Since(began).Seconds(), "s")
	seconds, err := warmMedian(5, submit)
	r.report("cold.known_program_p50", seconds, "s")
	return err
}

func measureWide(r *run) error {
	c, err := r.cluster(devcluster.Options{Managers: 3})
	if err != nil {
		return err
	}
	tasks := r.size("tasks", 1_000_000)
	took, err := c.noop(tasks)
	if err != nil {
		return err
	}
	r.report("wide.rate", float64(tasks)/took.Seconds(), "tasks/s")
	apps, err := c.admin.List(r.ctx, &api.ListApplicationsRequest{})
	if err != nil {
		return err
	}
	app, err := c.admin.StatusWithContainers(r.ctx, apps[0].Id)
	for _, container := range app.GetContainers() {
		if container.Role == api.ContainerRole_CONTAINER_ROLE_MASTER {
			r.report("wide.driver_peak", float64(container.GetExit().GetPeakMemoryBytes())/units.MiB, "MiB")
		}
	}
	return err
}

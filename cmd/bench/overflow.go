package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/devcluster"
)

var _ = register(row{
	name:    "overflow",
	about:   "sort, and group with a 95% key, 1 and 10 times the memory of 2 executors of executor-mib=128; needs Go",
	measure: measureOverflow,
})

func measureOverflow(r *run) error {
	const executors, source = 2, "github.com/bobbin-cluster/bobbin/internal/e2e/testdata/overflow"
	program, mebibytes := filepath.Join(r.dir, "overflow"), r.size("executor-mib", 128)
	if said, err := exec.CommandContext(r.ctx, "go", "build", "-o", program, source).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	c, err := r.cluster(devcluster.Options{Nodes: executors})
	if err != nil {
		return err
	}
	for _, job := range []string{"sort", "group"} {
		for _, times := range []int{1, 10} {
			submit := exec.CommandContext(r.ctx, c.Binary, "submit", "--profile", c.Profile(), "--conf", "task.max-failures=1",
				"--num-executors", strconv.Itoa(executors), "--executor-memory", fmt.Sprint(mebibytes, "m"),
				program, job, strconv.Itoa(times*executors*mebibytes))
			var complaints bytes.Buffer
			submit.Stderr = &complaints
			start := time.Now()
			said, err := submit.Output()
			if err != nil {
				return fmt.Errorf("%w: %s", err, &complaints)
			}
			name := fmt.Sprintf("overflow.%s.%dx.", job, times)
			r.report(name+"wall", time.Since(start).Seconds(), "s")
			var resident, cpu float64
			if _, err := fmt.Sscan(string(said), &resident, &cpu); err != nil {
				return err
			}
			r.report(name+"executor_peak_rss", resident/(1<<20), "MiB")
			r.report(name+"executor_cpu", cpu, "s")
		}
	}
	return nil
}

package slurm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
)

const (
	// pollInterval is short enough for a lost executor's tasks to learn the cause.
	pollInterval = 2 * time.Second
	// mostPending keeps a long backlog from flooding Slurm's queue.
	mostPending = 32
)

// fleet keeps the wanted number of executor jobs. It implements [backend.Provider].
type fleet struct {
	wake chan struct{}

	mu       sync.Mutex
	want     int
	excluded []string
	doomed   []string

	// The rest belongs to run.
	jobs      []string
	pending   []string
	submitted int
}

func newFleet() *fleet { return &fleet{wake: make(chan struct{}, 1)} }

func (f *fleet) Want(count int, excludedNodes []string) {
	f.change(func() { f.want, f.excluded = count, excludedNodes })
}

func (f *fleet) Kill(id cm.ExecutorID) {
	f.change(func() { f.doomed = append(f.doomed, strings.TrimPrefix(string(id), idPrefix)) })
}

func (f *fleet) change(apply func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	apply()
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// run works until ctx ends, then cancels every job.
func (f *fleet) run(ctx context.Context, slurm *commands, driver cm.Driver, endpoint *backend.Endpoint) error {
	for polls := time.Tick(pollInterval); ctx.Err() == nil; {
		polled := false
		select {
		case <-ctx.Done():
			continue
		case <-f.wake:
		case <-polls:
			// Slurm's controller may be away for a while, and the jobs run on.
			polled = f.poll(ctx, slurm, endpoint) == nil
		}
		if err := f.reconcile(ctx, slurm, polled); err != nil && len(f.jobs) == 0 {
			driver.Fail(err)
		}
	}
	return slurm.cancel(ctx, append(f.takeDoomed(), f.jobs...))
}

func (f *fleet) reconcile(ctx context.Context, slurm *commands, polled bool) error {
	doomed := f.takeDoomed() // First, since the count falls before idle executors are killed.
	f.mu.Lock()
	want, excluded := f.want, f.excluded
	f.mu.Unlock()

	f.forget(doomed)
	if surplus := min(len(f.jobs)-want, len(f.pending)); polled && surplus > 0 {
		doomed = append(doomed, f.pending[len(f.pending)-surplus:]...)
		f.forget(doomed)
	}
	if err := slurm.cancel(ctx, doomed); err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.doomed = append(f.doomed, doomed...) // They hold their room until a later try succeeds.
		return err
	}
	for len(f.jobs) < want && len(f.pending) < mostPending && ctx.Err() == nil {
		job, err := slurm.submit(ctx, excluded)
		if err != nil {
			return err
		}
		f.jobs, f.pending = append(f.jobs, job), append(f.pending, job)
		f.submitted++
	}
	return nil
}

func (f *fleet) takeDoomed() (jobs []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	jobs, f.doomed = f.doomed, nil
	return jobs
}

func (f *fleet) forget(jobs []string) {
	among := func(job string) bool { return slices.Contains(jobs, job) }
	f.jobs, f.pending = slices.DeleteFunc(f.jobs, among), slices.DeleteFunc(f.pending, among)
}

func (f *fleet) poll(ctx context.Context, slurm *commands, endpoint *backend.Endpoint) error {
	if len(f.jobs) == 0 {
		return nil
	}
	statuses, err := slurm.status(ctx)
	if err != nil {
		return err
	}
	var ended []string
	waiting := ""
	f.pending = nil
	for _, job := range f.jobs {
		switch status := statuses[job]; status.state {
		case "PENDING":
			f.pending = append(f.pending, job)
			waiting = cmp.Or(waiting, fmt.Sprintf("Slurm job %s is pending (%s)", job, status.reason))
		case "", "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT":
			ended = append(ended, job)
			endpoint.Exited(cm.ExecutorID(idPrefix+job), cm.Loss{
				Reason:    strings.TrimSuffix(fmt.Sprintf("Slurm job %s is %s: %s", job, cmp.Or(status.state, "gone"), slurm.lastWords(job)), ": "),
				Blameless: status.state == "PREEMPTED" || status.state == "NODE_FAIL",
			})
		}
	}
	f.forget(ended)
	endpoint.SetWaiting(waiting)
	return nil
}

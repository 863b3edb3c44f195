package appmaster

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/bobbin-cluster/bobbin/appmaster/dag"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

// maxRecipeBytes bounds a job's arguments, which every executor receives.
const maxRecipeBytes = 512 << 20

// RunPlan implements [graph.Runner].
func (c *Context) RunPlan(plan *graph.Plan, partitions []int) (graph.Outcome, error) {
	if size := int64(len(plan.Recipe)); size > maxRecipeBytes {
		return graph.Outcome{}, fmt.Errorf("job %s: its arguments come to %s, over the limit of %s",
			plan.Name, units.FormatSize(size), units.FormatSize(maxRecipeBytes))
	}
	type ending struct {
		outcome graph.Outcome
		err     error
	}
	d, ended := c.driver, make(chan ending, 1)
	defer d.settleDisplay(plan.Feed != nil)
	cause := c.interruption()
	if cause != nil {
		return graph.Outcome{}, fmt.Errorf("job %s: %w", plan.Name, cause)
	}
	in := &inbox{driver: d, feed: plan.Feed}
	if plan.Feed != nil {
		in.filled = make(chan struct{}, 1)
	}
	d.Post(func() {
		in.job = d.dag.Submit(dag.Job{
			Plan: plan, Partitions: partitions, Group: c.group, Pool: c.pool, Deliver: in.put,
			Done: func(outcome graph.Outcome, err error) { ended <- ending{outcome, err} },
		})
	})
	for cause == nil {
		select {
		case e := <-ended:
			if err := in.read(); err != nil && e.err == nil {
				return graph.Outcome{}, fmt.Errorf("job %s: %w", plan.Name, err)
			}
			return e.outcome, e.err
		case <-in.filled:
			cause = in.read()
		case <-d.ctx.Done():
		case <-c.Done():
		}
		cause = cmp.Or(cause, c.interruption())
	}
	if cancel := func() { d.dag.CancelJob(in.job, cause) }; plan.Feed == nil {
		d.Post(cancel)
	} else {
		// What has finished is still news to the feed.
		ask(d.loop, func() bool { cancel(); return true })
		_ = in.read()
	}
	return graph.Outcome{}, fmt.Errorf("job %s: %w", plan.Name, cause)
}

// inbox carries deliveries from the loop to a job's goroutine. The DAG scheduler bounds it.
type inbox struct {
	driver *driver
	feed   *graph.Feed
	// job is its id, which is for use on the loop.
	job    int
	filled chan struct{}
	// err is the one with which the feed stopped taking deliveries.
	err error

	mu     sync.Mutex
	unread []graph.Delivery
}

func (in *inbox) put(delivery graph.Delivery) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.unread = append(in.unread, delivery)
	select {
	case in.filled <- struct{}{}:
	default:
	}
}

func (in *inbox) read() error {
	in.mu.Lock()
	batch := in.unread
	in.unread = nil
	in.mu.Unlock()
	for i := 0; i < len(batch) && in.err == nil; i++ {
		in.err = in.feed.Receive(batch[i])
	}
	if len(batch) > 0 {
		in.driver.Post(func() { in.driver.dag.Received(in.job, batch) })
	}
	return in.err
}

package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/commands/internal/output"
	"github.com/bobbin-cluster/bobbin/internal/text"
)

// run is one attempt's driving of a [Work].
type run struct {
	*Work
	setting setting
	driver  *appmaster.Context
	id      string
	// halt ends every step.
	halt context.CancelCauseFunc

	steps       []*stepRun
	ledger      *ledger
	checkpoints *checkpointer
	printer     *output.Printer

	// stdoutLog and stderrLog keep the tasks' output, unless the cluster does.
	logging              sync.Mutex
	stdoutLog, stderrLog io.Writer
}

var errFailFast = errors.New("stopped at the first failure, as --fail-fast asks")

func runWork(c *appmaster.Context, m *manifest) error {
	ctx, halt := context.WithCancelCause(c)
	defer halt(nil)
	r := &run{
		Work: m.Work, setting: m.Setting, driver: c.WithContext(ctx), id: c.Environment().ApplicationID, halt: halt,
		printer: output.New(c.Stdout(), c.Stderr()),
	}
	if r.stdoutLog, r.stderrLog = c.Logs(); r.stdoutLog != nil && !r.lone() {
		r.say("started %s", r.id)
	}
	if err := errors.Join(r.restore(m.Inherited), r.layOut()); err != nil {
		return err
	}
	r.checkpoints = &checkpointer{ledger: r.ledger, store: c.SetCheckpoint, warn: func(err error) {
		if c.Err() == nil {
			r.say("progress is not being recorded, so a retry would repeat more: %v", err)
		}
	}}
	began, finish := time.Now(), r.checkpoints.start(c)
	r.runSteps()
	finish()
	return r.conclude(context.Cause(c), context.Cause(ctx), time.Since(began))
}

func (r *run) say(format string, args ...any) {
	r.printer.Say(text.Lines(fmt.Sprintf(format, args...)) + "\n")
}

// restore takes up where an earlier attempt left off, or else the application that this retries.
func (r *run) restore(inherited []byte) error {
	var own []byte
	var err error
	if r.driver.Environment().Attempt > 1 {
		if own, err = r.driver.Checkpoint(r.driver); err != nil {
			return fmt.Errorf("reading the checkpoint: %w", err)
		}
	}
	if len(own) > 0 {
		r.ledger, err = decodeLedger(own, r.tasks())
	} else if r.ledger, err = decodeLedger(inherited, r.tasks()); err == nil {
		r.ledger.forgive()
	}
	if err != nil {
		return err
	}
	if good, bad := r.ledger.count(0, r.tasks()); good+bad > 0 {
		r.say("resuming: %d of %s had finished", good+bad, text.Counted(r.tasks(), "task"))
	}
	return nil
}

func (r *run) layOut() error {
	needs, err := r.needs()
	first := 0
	for i := range r.Steps {
		s := &r.Steps[i]
		r.steps = append(r.steps, &stepRun{run: r, step: s, first: first, inputAt: s.inputs()})
		first += s.tasks()
	}
	for i, needed := range needs {
		for _, place := range needed {
			r.steps[i].needed = append(r.steps[i].needed, r.steps[place])
			r.steps[place].dependants = append(r.steps[place].dependants, r.steps[i])
			r.steps[i].unmet++
		}
	}
	return err
}

// runSteps starts each step once all that it needs have succeeded. The dependants of one
// that fails are never reached.
func (r *run) runSteps() {
	var ready []*stepRun
	for _, s := range r.steps {
		if s.unmet == 0 {
			ready = append(ready, s)
		}
	}
	// While other steps keep the executors busy, one that has ended can wait for company.
	const lingerPerStep, longestLinger = 800 * time.Microsecond, 30 * time.Millisecond
	var executing atomic.Int64
	ended := make(chan *stepRun)
	for active := 0; ; active-- {
		if r.driver.Err() != nil {
			ready = nil
		}
		alone := active == 0 && len(ready) == 1
		for _, s := range ready {
			active++
			executing.Add(1)
			go func() {
				s.execute(alone)
				others := executing.Add(-1)
				// A step must not run again once a later one may have used up its results.
				if len(s.dependants) > 0 {
					r.checkpoints.write(r.driver, min(time.Duration(others)*lingerPerStep, longestLinger))
				}
				ended <- s
			}()
		}
		if active == 0 {
			return
		}
		ready = (<-ended).release()
	}
}

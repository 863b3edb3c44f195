package commands

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/commands/internal/output"
	"github.com/bobbin-cluster/bobbin/appmaster/commands/internal/tasklog"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// stepRun drives one step. Its tasks are known by their positions, from 0.
type stepRun struct {
	run  *run
	step *Step
	// first is the place of its first task in the ledger.
	first   int
	inputAt func(position int) input

	needed, dependants []*stepRun
	unmet              int

	mode output.Mode
	// tries holds the output of the tasks that are running.
	tries map[int64]*output.Task
	// due lists the positions whose output has yet to be printed in order, and early holds
	// those of them that have ended.
	due   []int
	early map[int]ending

	started bool
	// err is why its job ended early.
	err error
	// code is the exit code of the last task that failed.
	code int
}

// ending is a task's last try.
type ending struct {
	// output is nil if nothing of it is left to print.
	output *output.Task
	reason string
}

// feeding runs a job's plan with a feed, on some of its partitions.
type feeding struct {
	*appmaster.Context
	feed       *graph.Feed
	partitions []int
}

func (f feeding) RunPlan(plan *graph.Plan, _ []int) (graph.Outcome, error) {
	plan.Feed = f.feed
	return f.Context.RunPlan(plan, f.partitions)
}

// execute runs the step's unfinished tasks. Alone says that no other step can run meanwhile.
func (s *stepRun) execute(alone bool) {
	r, step := s.run, s.step
	s.started = true
	todo := r.ledger.pick(s.first, step.tasks(), func(s state) bool { return s == unfinished })
	if len(todo) == 0 {
		return
	}
	s.tries, s.early = map[int64]*output.Task{}, map[int]ending{}
	switch {
	case alone && !step.many() && (step.Retries == 0 || r.Live):
		s.mode = output.Raw
	case r.Live:
		s.mode = output.Lines
	case r.KeepOrder:
		s.due = todo
	}
	args := stepArgs{
		Name: step.Name, Argv: step.Argv, Script: step.Script, Many: step.many(), Tasks: step.tasks(),
		Limits: step.Limits, Setting: r.setting, Logged: r.stdoutLog == nil,
	}
	for _, limit := range []graph.Cap{{Name: "all", Tasks: r.MaxRunning}, {Name: "step " + step.Name, Tasks: step.MaxRunning}} {
		if limit.Tasks > 0 {
			args.Caps = append(args.Caps, limit)
		}
	}
	feed := &graph.Feed{Retries: step.Retries, Input: s.input, Receive: s.receive}
	_, s.err = stepJob.Run(feeding{r.driver, feed, todo}, args)
	if err := s.printRest(); err != nil {
		r.halt(outputError{err})
	}
}

func (s *stepRun) input(position int) []byte {
	data, _ := codec.Marshal(s.inputAt(position)) // The codec refuses types, never values.
	return data
}

// outputError ends the whole run, whose results would otherwise be lost.
type outputError struct{ error }

func (e outputError) Error() string { return "printing the tasks' output: " + e.error.Error() }

func (s *stepRun) receive(d graph.Delivery) (err error) {
	var p piece
	if len(d.Data) > 0 {
		if p, err = codec.Unmarshal[piece](d.Data); err != nil {
			return err
		}
	}
	s.keep(d, &p)
	if err := s.show(d, &p); err != nil {
		s.run.halt(outputError{err})
		return err
	}
	if d.Kind == graph.Failed {
		if s.code = p.Code; s.run.FailFast {
			s.run.halt(errFailFast)
		}
	}
	return nil
}

// keep logs a task's output here, where no cluster does.
func (s *stepRun) keep(d graph.Delivery, p *piece) {
	r := s.run
	if r.stdoutLog == nil || len(p.Stdout)+len(p.Stderr)+len(d.Cause) == 0 {
		return
	}
	remark := ""
	if d.Cause != "" {
		remark = failedTry(d.Attempt, d.Node, d.Cause)
	}
	r.logging.Lock()
	defer r.logging.Unlock()
	_ = p.log(r.stdoutLog, r.stderrLog, tasklog.Label(s.step.Name, s.inputAt(d.Partition).Index), remark) // It is printed all the same.
}

func (s *stepRun) show(d graph.Delivery, p *piece) error {
	printer, try := s.run.printer, s.tries[d.Task]
	if try == nil {
		try = &output.Task{}
	}
	delete(s.tries, d.Task)
	if err := printer.Add(try, s.mode, p.Stdout, p.Stderr); err != nil {
		return err
	}
	switch {
	case d.Kind == graph.Sent:
		s.tries[d.Task] = try
		return nil
	case d.Kind == graph.Retried && s.mode == output.Whole:
		printer.Drop(try)
		return nil
	case d.Kind == graph.Retried:
		return printer.Print(try)
	}
	end := ending{try, ""}
	if d.Kind == graph.Failed {
		end.reason = cmp.Or(d.Cause, unknownReason)
	}
	if s.due == nil {
		return s.settle(d.Partition, end)
	}
	return s.settleInOrder(d.Partition, end)
}

// settle records a task as finished only once its output is out, so that a new attempt loses none.
func (s *stepRun) settle(position int, end ending) error {
	if end.output == nil {
		return nil
	}
	err := s.run.printer.Print(end.output)
	if err == nil {
		s.run.ledger.settle(s.first+position, end.reason)
	}
	return err
}

func (s *stepRun) settleInOrder(position int, end ending) (err error) {
	if end.output.Empty() {
		err, end = s.settle(position, end), ending{}
	}
	for s.early[position] = end; len(s.due) > 0 && err == nil; s.due = s.due[1:] {
		next, ended := s.early[s.due[0]]
		if !ended {
			break
		}
		delete(s.early, s.due[0])
		err = s.settle(s.due[0], next)
	}
	return err
}

// printRest deals with what is held when a step is cut short. Tasks that have ended are
// printed. Of those that were running, only a line that is under way is.
func (s *stepRun) printRest() (err error) {
	for _, position := range slices.Sorted(maps.Keys(s.early)) {
		err = cmp.Or(err, s.settle(position, s.early[position]))
	}
	for _, try := range s.tries {
		if s.mode != output.Whole {
			err = cmp.Or(err, s.run.printer.Print(try))
		}
		s.run.printer.Drop(try)
	}
	s.tries, s.early, s.due = nil, nil, nil
	return err
}

func (s *stepRun) succeeded() bool {
	good, _ := s.run.ledger.count(s.first, s.step.tasks())
	return s.started && good == s.step.tasks()
}

// release returns the steps that waited only for this one's success.
func (s *stepRun) release() (ready []*stepRun) {
	if !s.succeeded() {
		return nil
	}
	for _, dependant := range s.dependants {
		if dependant.unmet--; dependant.unmet == 0 {
			ready = append(ready, dependant)
		}
	}
	return ready
}

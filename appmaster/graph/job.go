package graph

import (
	"errors"
	"runtime"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// Job is a registered function that builds a graph from arguments of type A, and whose
// run yields an R.
type Job[A, R any] struct {
	name  string
	build func(*Builder, A) Action[R]
}

// Action ends a graph: it says what the last stage's tasks do, and how the driver makes
// a result from what they return.
type Action[R any] struct {
	Final *Node
	// Task runs on an executor, once per task of the last stage. It becomes [Plan.Result].
	Task func(*Task) ([]byte, error)
	// Drive runs on the driver. It calls RunPlan as often as it needs to.
	Drive func(Runner, *Plan) (R, error)
	// SideEffects becomes [Plan.SideEffects].
	SideEffects bool
}

// Define registers a job. Call it in a package-level variable's declaration, so that
// executors know the job too; it panics if the name is taken.
//
// The driver and each executor call build for themselves. So it, and the functions that
// it hands to the graph, must depend only on args and on what [Fact] returns.
func Define[A, R any](name string, build func(b *Builder, args A) Action[R]) *Job[A, R] {
	job := &Job[A, R]{name, build}
	register(name, func(b *Builder) any {
		action := buildWith(b, build)
		return &Plan{Final: action.Final, Result: action.Task, SideEffects: action.SideEffects}
	})
	return job
}

// Run builds the job's graph, runs it and waits for the result. What the job cached or
// shuffled is dropped afterwards; see [DefineShared] for what should outlive it.
func (j *Job[A, R]) Run(runner Runner, args A) (R, error) {
	var none R
	b, err := newDriverBuilder(runner, j.name, args)
	if err != nil {
		return none, err
	}
	defer runner.Release(b.call.Instance)
	action := buildWith(b, j.build)
	runtime.KeepAlive(args) // its handles keep their bindings findable
	if b.Err() == nil && (action.Final == nil || action.Drive == nil) {
		b.Fail(errors.New("its function returned no action"))
	}
	if err := b.seal(); err != nil {
		return none, err
	}
	encoded, err := codec.Marshal(recipe{*b.call, b.session.sharedCalls()})
	if err != nil {
		return none, err
	}
	return action.Drive(runner, &Plan{
		Name: j.name, Instance: b.call.Instance, Recipe: encoded,
		Final: action.Final, Result: action.Task, SideEffects: action.SideEffects,
	})
}

// RunAll is the Drive of an action that runs every partition and wants the raw outcome.
func RunAll(runner Runner, plan *Plan) (Outcome, error) { return runner.RunPlan(plan, nil) }

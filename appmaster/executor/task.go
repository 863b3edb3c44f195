package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/panics"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/wire"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/internal/text"
)

// maxMessageBytes bounds the text of a task's failure.
const maxMessageBytes = 8 << 10

var errCommitDenied = errors.New("another copy of the task has the right to commit")

type task struct {
	*work
	id                 int64
	partition, attempt int
	input              []byte

	ctx     context.Context
	kill    context.CancelCauseFunc
	devices map[string][]string
	// answer is set while the task waits for the driver.
	answer chan *protocol.Answer
}

func (e *Executor) run(t *task) *protocol.Report {
	began := time.Now()
	var result wire.Result
	err := panics.Catch(func() (err error) {
		result, err = e.compute(t)
		return err
	})
	report := &protocol.Report{Task: t.id}
	var fetch *graph.FetchError
	var permanent *graph.PermanentError
	switch {
	case t.ctx.Err() != nil:
		// Code that is interrupted may return a part of its answer with no error.
		report.Kind, err = protocol.Report_KILLED, context.Cause(t.ctx)
	case err == nil:
		report.Data = wire.Encode(result)
	case errors.As(err, &fetch):
		report.Kind = protocol.Report_FETCH_FAILED
		report.Data = wire.Encode(wire.FetchFailure{Shuffle: fetch.Shuffle, Executor: fetch.Executor})
	case errors.As(err, &permanent):
		report.Kind = protocol.Report_FAILED_PERMANENTLY
	case errors.Is(err, errCommitDenied):
		report.Kind = protocol.Report_COMMIT_DENIED
	default:
		if report.Kind = protocol.Report_FAILED; len(result.Value) <= graph.MaxSendBytes {
			report.Data = result.Value
		}
	}
	if err != nil {
		report.Message = text.Clip(err.Error(), maxMessageBytes)
	}
	report.RunNanos = int64(time.Since(began))
	return report
}

func (e *Executor) compute(t *task) (result wire.Result, err error) {
	stage, err := t.stage()
	if err != nil {
		return result, &graph.PermanentError{Cause: err}
	}
	view := &graph.Task{
		Context: t.ctx, ID: t.id, Partition: t.partition, First: t.partition, End: t.partition + 1, Attempt: t.attempt,
		Inputs: stage.Inputs, CacheVersions: stage.CacheVersions, Resources: t.devices, Worker: e.worker,
		RequestCommit: func() error {
			_, err := e.ask(t, protocol.Report_ASK_COMMIT, nil, 0, errCommitDenied)
			return err
		},
		Barrier: func(message []byte) ([][]byte, error) {
			return e.ask(t, protocol.Report_ASK_BARRIER, message, maxBarrierBytes, errNoBarrier)
		},
		Input: t.input,
		Send: func(message []byte) error {
			_, err := e.ask(t, protocol.Report_SENT, slices.Clone(message), graph.MaxSendBytes, errNoFeed)
			return err
		},
	}
	if stage.Bounds != nil {
		view.First, view.End, view.Merged = stage.Bounds[t.partition], stage.Bounds[t.partition+1], true
	}
	if stage.Results {
		result.Value, err = stage.plan.Result(view)
	} else {
		result.Output, err = stage.shuffle.Write(view)
	}
	result.Counters, result.Cached, result.Metrics = view.Counters, view.Cached, view.Metrics
	return result, err
}

var errNoBarrier = &graph.PermanentError{Cause: errors.New("only the tasks of a barrier stage can wait at a barrier")}

var errNoFeed = &graph.PermanentError{Cause: errors.New("only the last tasks of a plan with a feed can send to the driver")}

// ask puts a question to the driver, and waits for the answer or the task's end.
func (e *Executor) ask(t *task, kind protocol.Report_Kind, data []byte, limit int, refusal error) ([][]byte, error) {
	if len(data) > limit {
		return nil, &graph.PermanentError{Cause: fmt.Errorf("a message of %d bytes is over the limit of %d", len(data), limit)}
	}
	// The answer to a question that was given up must not pass for the next one's.
	if t.ctx.Err() != nil {
		return nil, context.Cause(t.ctx)
	}
	answers := make(chan *protocol.Answer, 1)
	e.mu.Lock()
	t.answer = answers
	e.mu.Unlock()
	e.report(&protocol.Report{Task: t.id, Kind: kind, Data: data})
	select {
	case answer := <-answers:
		if !answer.Granted {
			return nil, refusal
		}
		return answer.Messages, nil
	case <-t.ctx.Done():
		return nil, context.Cause(t.ctx)
	}
}

// maxBarrierBytes is small because every task receives every message.
const maxBarrierBytes = 64 << 10

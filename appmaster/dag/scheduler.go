// Package dag is the DAG scheduler. It cuts a job's graph into stages at its shuffles,
// submits each once its inputs exist, tracks map outputs and cached partitions, and
// reruns or rolls back whatever a failure makes necessary.
//
// It is a plain state machine, owned by the driver's event loop: each method is an
// event, and every effect goes through [Effects] or a job's Done function.
package dag

import (
	"maps"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// Effects is everything that the scheduler does to the world. No effect calls back.
type Effects interface {
	cm.Clock
	cm.StageRunner
	Discard(*protocol.Discard)
	Emit(events.Event)
	// Replace decommissions an executor.
	Replace(id cm.ExecutorID, reason string)
	// Parallelism is the number of cores that merged partitions should still keep busy.
	Parallelism() int
}

// Scheduler turns jobs into task sets.
type Scheduler struct {
	fx Effects

	jobs     map[int]*job
	stages   map[int]*stage
	shuffles map[graph.ID]*stage
	cached   map[graph.ID]*cachedNode
	// instances owns the shuffles and cached nodes.
	instances map[graph.Instance]*instance
	// epochs holds, by shuffle address, the last task whose output there is taken as lost.
	epochs map[string]cm.TaskID
	// served holds the shuffle address of each live executor whose node serves its outputs.
	served map[cm.ExecutorID]string
	// shown holds the stages that progress reports cover.
	shown []*progress

	nextJob, nextStage int
	lastPayload        int64
	lastGeneration     int
}

var _ cm.Events = (*Scheduler)(nil)

// New returns a scheduler with no jobs.
func New(fx Effects) *Scheduler {
	return &Scheduler{
		fx:        fx,
		jobs:      map[int]*job{},
		stages:    map[int]*stage{},
		shuffles:  map[graph.ID]*stage{},
		cached:    map[graph.ID]*cachedNode{},
		instances: map[graph.Instance]*instance{},
		served:    map[cm.ExecutorID]string{},
		epochs:    map[string]cm.TaskID{},
	}
}

// advance submits whichever of a job's stages have become ready, or ends the job.
// Every change is followed by it, so no event has to work out its own consequences.
func (s *Scheduler) advance(j *job) {
	visited := map[*stage]bool{}
	var visit func(*stage)
	visit = func(st *stage) {
		if visited[st] || st.set != nil || st.unpark != nil || j.ended {
			return
		}
		visited[st] = true
		missing := s.missingParents(st)
		for _, parent := range missing {
			visit(parent)
		}
		if len(missing) == 0 && !j.ended {
			s.submit(st, j)
		}
	}
	if j.final.complete() && (j.Plan.Result != nil || len(s.missingParents(j.final)) == 0) {
		s.succeed(j)
	} else {
		visit(j.final)
	}
}

// advanceAll advances jobs in order, and goes on while a rollback moves the ground.
func (s *Scheduler) advanceAll(jobs map[int]*job) {
	for {
		generation := s.lastGeneration
		for _, j := range inOrder(jobs) {
			if !j.ended {
				s.advance(j)
			}
		}
		if generation == s.lastGeneration {
			return
		}
		jobs = s.jobs
	}
}

// inOrder lists a table by id, so that map order never shows.
func inOrder[V any](table map[int]V) []V {
	values := make([]V, 0, len(table))
	for _, id := range slices.Sorted(maps.Keys(table)) {
		values = append(values, table[id])
	}
	return values
}

func (s *Scheduler) emit(event events.Event, cause error) {
	event.Time = s.fx.Now()
	if cause != nil {
		event.Error = cause.Error()
	}
	s.fx.Emit(event)
}

func (s *Scheduler) newPayload(data []byte) *protocol.Load {
	s.lastPayload++
	return &protocol.Load{Id: s.lastPayload, Data: data}
}

func (s *Scheduler) newGeneration() int {
	s.lastGeneration++
	return s.lastGeneration
}

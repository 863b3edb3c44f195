package dag

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// Job is a request to run a plan.
type Job struct {
	Plan *graph.Plan
	// Partitions picks some of the last node's partitions. Nil means all.
	Partitions  []int
	Group, Pool string
	// Deliver takes what is for the plan's feed, and must not block. Each delivery is then
	// to be passed to Received.
	Deliver func(graph.Delivery)
	// Done is called exactly once.
	Done func(graph.Outcome, error)
}

type job struct {
	Job
	id    int
	final *stage
	// stages holds its last stage and every ancestor, parents first.
	stages    []*stage
	instances []*instance
	// ran holds the stages that were submitted while it was active.
	ran map[*stage]bool
	// counted holds the stages whose counters no earlier job has returned.
	counted []*stage

	recipe *protocol.Load
	// users counts the job itself and the running stages that use its recipe.
	users int
	ended bool
}

// Submit starts a job and returns its id.
func (s *Scheduler) Submit(request Job) int {
	j := &job{Job: request, id: s.nextJob, ran: map[*stage]bool{}, recipe: s.newPayload(request.Plan.Recipe), users: 1}
	s.nextJob++
	if err := checkPartitions(request); err != nil {
		j.Done(graph.Outcome{}, fmt.Errorf("job %s: %w", j.Plan.Name, err))
		return j.id
	}
	s.jobs[j.id] = j
	s.adopt(j)
	s.emit(events.Event{Type: events.JobStarted, Job: j.describe()}, nil)
	s.advanceAll(map[int]*job{j.id: j})
	return j.id
}

func checkPartitions(request Job) error {
	if request.Plan.Feed != nil && newPipeline(request.Plan.Final).barrier {
		return errors.New("the tasks of a barrier stage fail together, so they cannot have a feed")
	}
	sorted := slices.Sorted(slices.Values(request.Partitions))
	for i, p := range sorted {
		if count := request.Plan.Final.Partitions; p < 0 || p >= count {
			return fmt.Errorf("there is no partition %d among its %d", p, count)
		} else if i > 0 && p == sorted[i-1] {
			return fmt.Errorf("partition %d is asked for twice", p)
		}
	}
	return nil
}

// adopt finds or makes the stages of a job, and holds on to what they have stored.
func (s *Scheduler) adopt(j *job) {
	s.use(j, j.Plan.Instance)
	var join func(st *stage)
	join = func(st *stage) {
		if st.jobs[j.id] != nil {
			return
		}
		st.jobs[j.id] = j
		for _, parent := range st.parents {
			join(parent)
		}
		for _, id := range st.stored() {
			s.use(j, id.Instance())
		}
		j.stages = append(j.stages, st)
		if !st.delivered {
			j.counted = append(j.counted, st)
		}
	}
	j.final = s.newResultStage(j)
	join(j.final)
}

func (j *job) describe() *events.Job {
	return &events.Job{ID: j.id, Name: j.Plan.Name, Group: j.Group, Pool: j.Pool, Stage: j.final.id}
}

func (s *Scheduler) succeed(j *job) {
	outcome := graph.Outcome{Results: j.final.results, Counters: map[string]int64{}}
	if j.Partitions != nil && j.final.results != nil {
		outcome.Results = make([][]byte, len(j.Partitions))
		for i, p := range j.Partitions {
			outcome.Results[i] = j.final.results[j.final.indexOf(p)]
		}
	}
	for _, st := range j.counted {
		st.counters.addTo(outcome.Counters)
	}
	for _, st := range j.stages {
		st.delivered = st.delivered || st.started && j.Plan.Result != nil
	}
	s.end(j, nil)
	j.Done(outcome, nil)
}

func (s *Scheduler) fail(j *job, cause error) {
	if !j.ended {
		s.end(j, cause)
		j.Done(graph.Outcome{}, fmt.Errorf("job %s: %w", j.Plan.Name, cause))
	}
}

// end takes a job out of every table, and stops the stages that only it needed.
func (s *Scheduler) end(j *job, cause error) {
	j.ended = true
	delete(s.jobs, j.id)
	described := j.describe()
	for _, st := range j.stages {
		if delete(st.jobs, j.id); len(st.jobs) == 0 {
			s.halt(st, errors.New("its job has ended"))
			st.failures = 0
		}
		for _, parent := range st.parents {
			if j.ran[st] && !j.ran[parent] && !slices.Contains(described.Skipped, parent.id) {
				described.Skipped = append(described.Skipped, parent.id)
			}
		}
	}
	s.forget(j.final)
	s.emit(events.Event{Type: events.JobEnded, Job: described}, cause)
	s.unuse(j)
	if len(s.jobs) == 0 {
		clear(s.epochs)
	}
}

// CancelJob fails a job with the cause, if it is still active.
func (s *Scheduler) CancelJob(id int, cause error) {
	if j := s.jobs[id]; j != nil {
		s.fail(j, cause)
	}
}

// CancelGroup fails the active jobs of a group.
func (s *Scheduler) CancelGroup(group string, cause error) {
	for _, j := range inOrder(s.jobs) {
		if j.Group == group {
			s.fail(j, cause)
		}
	}
}

// CancelStage fails the jobs that include a stage.
func (s *Scheduler) CancelStage(id int, cause error) {
	if st := s.stages[id]; st != nil {
		s.abort(st, cause)
	}
}

// CancelAll fails every active job.
func (s *Scheduler) CancelAll(cause error) {
	for _, j := range inOrder(s.jobs) {
		s.fail(j, cause)
	}
}

func (s *Scheduler) abort(st *stage, cause error) {
	s.halt(st, cause)
	for _, j := range inOrder(st.jobs) {
		s.fail(j, fmt.Errorf("%s: %w", st, cause))
	}
}

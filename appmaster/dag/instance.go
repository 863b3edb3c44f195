package dag

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// instance owns map outputs and cached partitions. Their data goes once it is released
// and no job uses it. Their records stay while another instance rests on them, so that
// if they are ever computed again the result can be checked against the first.
type instance struct {
	id       graph.Instance
	retained bool
	jobs     int
	// holdsData is false once executors have been told to drop it.
	holdsData bool

	stages []*stage
	cached []graph.ID

	bases      []*instance
	dependants int
}

// Retain keeps an instance's data, across jobs, until Release.
func (s *Scheduler) Retain(id graph.Instance) { s.instance(id).retained = true }

// Release drops an instance's data as soon as no job uses it.
func (s *Scheduler) Release(id graph.Instance) {
	if in := s.instances[id]; in != nil {
		in.retained = false
		s.collect(in)
	}
}

func (s *Scheduler) instance(id graph.Instance) *instance {
	if s.instances[id] == nil {
		s.instances[id] = &instance{id: id}
	}
	return s.instances[id]
}

func (s *Scheduler) use(j *job, id graph.Instance) {
	in := s.instance(id)
	if n := len(j.instances); n == 0 || j.instances[n-1] != in {
		j.instances = append(j.instances, in)
		in.jobs++
		in.holdsData = true
	}
}

// unuse lets go of a job's recipe and data, once the job has ended and no stage that
// it started runs on for another.
func (s *Scheduler) unuse(j *job) {
	if j.users--; j.users > 0 {
		return
	}
	s.fx.Discard(&protocol.Discard{Payloads: []int64{j.recipe.Id}})
	for _, in := range j.instances {
		in.jobs--
		s.collect(in)
	}
}

// dependOn records that something of the owner's is computed by a pipeline.
func (s *Scheduler) dependOn(owner *instance, p *pipeline) {
	add := func(id graph.ID) {
		if base := s.instance(id.Instance()); base != owner && !slices.Contains(owner.bases, base) {
			owner.bases = append(owner.bases, base)
			base.dependants++
		}
	}
	for _, read := range p.reads {
		add(read.Shuffle.ID)
	}
	for _, node := range p.cachedNodes {
		add(node.ID)
	}
}

func (s *Scheduler) collect(in *instance) {
	if in.retained || in.jobs > 0 {
		return
	}
	if in.holdsData && len(in.stages)+len(in.cached) > 0 {
		in.holdsData = false
		for _, st := range in.stages {
			st.undo()
		}
		for _, id := range in.cached {
			clear(s.cached[id].holders)
		}
		s.fx.Discard(&protocol.Discard{Instances: []uint32{uint32(in.id)}})
	}
	if in.dependants > 0 {
		return
	}
	delete(s.instances, in.id)
	for _, st := range in.stages {
		s.forget(st)
	}
	for _, id := range in.cached {
		delete(s.cached, id)
	}
	for _, base := range in.bases {
		base.dependants--
		s.collect(base)
	}
}

package dag

import (
	"maps"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// mapOutput is a map task's latest output. It can be read only while its partition is
// done, but its fingerprint outlives it.
type mapOutput struct {
	executor    *cm.ExecutorInfo
	task        cm.TaskID
	fingerprint uint64
}

// register records an output, and reports whether it differs from an earlier one.
func (st *stage) register(index int, end cm.TaskEnd, output graph.MapOutput) (changed bool) {
	earlier := st.outputs[index]
	st.outputs[index] = mapOutput{end.Executor, end.ID, output.Fingerprint}
	if earlier.executor != nil {
		return earlier.fingerprint != output.Fingerprint
	}
	for partition := range min(len(output.Sizes), len(st.sizes)) {
		st.sizes[partition] += output.Sizes[partition]
	}
	return false
}

// locate describes a complete shuffle to its readers.
func (st *stage) locate() *graph.Input {
	input := &graph.Input{Generation: st.generation}
	sources := map[cm.ExecutorID]int{}
	for partition, output := range st.outputs {
		i, known := sources[output.executor.ID]
		if !known {
			i = len(input.Sources)
			sources[output.executor.ID] = i
			input.Sources = append(input.Sources, graph.Source{Executor: string(output.executor.ID), Address: output.executor.ShuffleAddress})
		}
		input.Sources[i].Maps = append(input.Sources[i].Maps, graph.Map{Partition: partition, Task: int64(output.task)})
	}
	return input
}

// dropOutputs forgets map outputs in every shuffle. A stage that is running makes them
// again at once; another does when a job next needs it.
func (s *Scheduler) dropOutputs(lost func(mapOutput) bool) {
	for _, st := range inOrder(s.stages) {
		for index, output := range st.outputs {
			if st.done[index] && lost(output) {
				st.done[index] = false
				st.missing++
				if st.set != nil {
					s.fx.Rerun(st.id, index)
				}
			}
		}
	}
}

// dropOutputsAt forgets what tasks up to the epoch left at an address, including what
// they have yet to report.
func (s *Scheduler) dropOutputsAt(address string, epoch cm.TaskID) {
	if epoch > s.epochs[address] {
		s.epochs[address] = epoch
		s.dropOutputs(func(output mapOutput) bool { return output.executor.ShuffleAddress == address && output.task <= epoch })
	}
}

// replaceExecutorsAt is for a node that has lost outputs twice. Its executors may be well while its
// shuffle service is not, and would use up a stage's attempts by making them there again and again.
func (s *Scheduler) replaceExecutorsAt(address string) {
	for _, id := range slices.Sorted(maps.Keys(s.served)) {
		if s.served[id] == address {
			s.fx.Replace(id, "its map outputs cannot be fetched from "+address)
		}
	}
}

// ExecutorAdded announces an executor.
func (s *Scheduler) ExecutorAdded(executor cm.ExecutorInfo) {
	if executor.NodeServesShuffle {
		s.served[executor.ID] = executor.ShuffleAddress
	}
	s.emit(events.Event{Type: events.ExecutorAdded, Executor: describeExecutor(executor)}, nil)
}

// ExecutorLost forgets an executor's cached partitions, and its map outputs unless its
// node serves them.
func (s *Scheduler) ExecutorLost(executor cm.ExecutorInfo, reason string) {
	s.emit(events.Event{Type: events.ExecutorRemoved, Executor: describeExecutor(executor), Error: reason}, nil)
	delete(s.served, executor.ID)
	for _, node := range s.cached {
		node.drop(executor.ID)
	}
	if !executor.NodeServesShuffle {
		s.dropOutputsAt(executor.ShuffleAddress, s.fx.LastTask())
	}
	s.advanceAll(s.jobs)
}

// WorkerRemoved forgets the map outputs of a node.
func (s *Scheduler) WorkerRemoved(node string) {
	s.dropOutputs(func(output mapOutput) bool { return output.executor.Node == node })
	s.advanceAll(s.jobs)
}

// HoldsData reports whether map outputs or cached partitions would go with the executor.
func (s *Scheduler) HoldsData(id cm.ExecutorID) bool {
	for _, node := range s.cached {
		if node.heldBy(id) {
			return true
		}
	}
	for _, st := range s.shuffles {
		for index, output := range st.outputs {
			if st.done[index] && output.executor.ID == id && !output.executor.NodeServesShuffle {
				return true
			}
		}
	}
	return false
}

func describeExecutor(e cm.ExecutorInfo) *events.Executor {
	return &events.Executor{ID: string(e.ID), Node: e.Node, Host: e.Host, Cores: e.Cores}
}

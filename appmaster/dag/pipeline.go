package dag

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// pipeline is a node with all that its tasks compute without a shuffle.
type pipeline struct {
	last        *graph.Node
	reads       []graph.Read
	cachedNodes []*graph.Node

	needs                 graph.Needs
	caps                  []cm.Cap
	barrier, unrepeatable bool
	// placed says that some node cares where it runs.
	placed bool
	// mergeable says that a task can read a run of partitions in place of one.
	mergeable bool
}

func newPipeline(last *graph.Node) *pipeline {
	p := &pipeline{last: last, needs: graph.Needs{Cores: 1}, mergeable: true}
	walkNarrow(last, func(node *graph.Node) bool {
		p.reads = append(p.reads, node.Reads...)
		if node.Cached {
			p.cachedNodes = append(p.cachedNodes, node)
		}
		p.needs.Cores = max(p.needs.Cores, node.Needs.Cores)
		p.needs.MemoryBytes = max(p.needs.MemoryBytes, node.Needs.MemoryBytes)
		for _, c := range node.Needs.Caps {
			if !slices.ContainsFunc(p.caps, func(other cm.Cap) bool { return other.Name == c.Name }) {
				p.caps = append(p.caps, cm.Cap(c))
			}
		}
		for name, need := range node.Needs.Resources {
			if p.needs.Resources == nil {
				p.needs.Resources = map[string]int{}
			}
			p.needs.Resources[name] = max(p.needs.Resources[name], need)
		}
		p.barrier = p.barrier || node.Barrier
		p.unrepeatable = p.unrepeatable || node.Unrepeatable
		p.placed = p.placed || node.Cached || node.Hosts != nil
		p.mergeable = p.mergeable && allowsMerging(node, last.Partitions)
		return true
	})
	return p
}

// walkNarrow visits a node and its narrow ancestors, once each. It does not look behind
// a node for which visit returns false.
func walkNarrow(last *graph.Node, visit func(*graph.Node) bool) {
	seen := map[graph.ID]bool{}
	var walk func(*graph.Node)
	walk = func(node *graph.Node) {
		if seen[node.ID] {
			return
		}
		seen[node.ID] = true
		if visit(node) {
			for _, narrow := range node.Narrow {
				walk(narrow.Parent)
			}
		}
	}
	walk(last)
}

func allowsMerging(node *graph.Node, partitions int) bool {
	fed := len(node.Narrow) > 0
	for _, narrow := range node.Narrow {
		if narrow.Partitions != nil {
			return false
		}
	}
	for _, read := range node.Reads {
		if read.Mode == graph.ReadExact {
			return false
		}
		fed = fed || read.Mode == graph.ReadMergeable
	}
	return fed && node.Partitions == partitions && !node.Cached && !node.Barrier
}

// Merged partitions aim at two tasks per core, within these sizes.
const (
	leastTaskBytes = 1 << 20
	mostTaskBytes  = 32 << 20
)

// mergeBounds groups a stage's small neighbouring partitions. It returns the first
// partition of each task and then the end, or nil if none are to be merged.
func (s *Scheduler) mergeBounds(st *stage) []int {
	if !st.mergeable {
		return nil
	}
	sizes := make([]uint64, st.last.Partitions)
	var total uint64
	for _, read := range st.reads {
		if read.Mode == graph.ReadMergeable {
			for partition, size := range s.shuffles[read.Shuffle.ID].sizes {
				sizes[partition] += size
				total += size
			}
		}
	}
	target := min(max(total/uint64(2*s.fx.Parallelism()), leastTaskBytes), mostTaskBytes)
	bounds := []int{0}
	var filled uint64
	for partition, size := range sizes {
		// A partition goes to the task that it leaves nearest to the target.
		if filled > 0 && size > 0 && filled+size/2 > target {
			bounds, filled = append(bounds, partition), 0
		}
		filled += size
	}
	if len(bounds) == len(sizes) {
		return nil
	}
	return append(bounds, len(sizes))
}

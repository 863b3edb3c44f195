package dag

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// cachedNode says which executor last stored each partition of a node.
type cachedNode struct {
	// version is the newest generation among the shuffles that the partitions rest on.
	version int
	holders []*cm.ExecutorInfo
}

func (s *Scheduler) trackCache(node *graph.Node) {
	if s.cached[node.ID] == nil {
		s.cached[node.ID] = &cachedNode{holders: make([]*cm.ExecutorInfo, node.Partitions)}
		owner := s.instance(node.ID.Instance())
		owner.cached = append(owner.cached, node.ID)
		s.dependOn(owner, newPipeline(node))
	}
}

func (c *cachedNode) put(partition, version int, holder *cm.ExecutorInfo) {
	if version > c.version {
		c.version = version
		clear(c.holders)
	}
	if version == c.version && partition < len(c.holders) {
		c.holders[partition] = holder
	}
}

func (c *cachedNode) drop(id cm.ExecutorID) {
	for partition, holder := range c.holders {
		if holder != nil && holder.ID == id {
			c.holders[partition] = nil
		}
	}
}

func (c *cachedNode) heldBy(id cm.ExecutorID) bool {
	return slices.ContainsFunc(c.holders, func(holder *cm.ExecutorInfo) bool { return holder != nil && holder.ID == id })
}

func (c *cachedNode) whole(version int) bool {
	return c.version == version && !slices.Contains(c.holders, nil)
}

// cacheVersions returns the version that each of a stage's cached nodes should have now.
func (s *Scheduler) cacheVersions(st *stage) map[graph.ID]int {
	if len(st.cachedNodes) == 0 {
		return nil
	}
	newest := map[graph.ID]int{}
	var find func(*graph.Node) int
	find = func(node *graph.Node) int {
		version, known := newest[node.ID]
		if known {
			return version
		}
		for _, read := range node.Reads {
			version = max(version, s.shuffles[read.Shuffle.ID].generation)
		}
		for _, narrow := range node.Narrow {
			version = max(version, find(narrow.Parent))
		}
		newest[node.ID] = version
		return version
	}
	versions := make(map[graph.ID]int, len(st.cachedNodes))
	for _, node := range st.cachedNodes {
		versions[node.ID] = find(node)
	}
	return versions
}

// locator returns where each of a stage's tasks would best run: by the nearest cached
// partition that it reads, or else by its input.
func (s *Scheduler) locator(st *stage) func(partition int) []cm.Location {
	versions := st.latest.cacheVersions
	seen := map[graph.Block]bool{}
	var find func(*graph.Node, int) []cm.Location
	find = func(node *graph.Node, partition int) (locations []cm.Location) {
		block := graph.Block{Node: node.ID, Partition: partition}
		if seen[block] {
			return nil
		}
		seen[block] = true
		if c := s.cached[node.ID]; c != nil && c.version == versions[node.ID] && c.holders[partition] != nil {
			return []cm.Location{{Host: c.holders[partition].Host, Executor: c.holders[partition].ID}}
		}
		if node.Hosts != nil {
			for _, host := range node.Hosts(partition) {
				locations = append(locations, cm.Location{Host: host})
			}
		}
		for _, narrow := range node.Narrow {
			for _, read := range narrow.Reads(partition) {
				if len(locations) == 0 {
					locations = find(narrow.Parent, read)
				}
			}
		}
		return locations
	}
	return func(partition int) []cm.Location {
		clear(seen)
		return find(st.last, partition)
	}
}

package scheduler

import (
	"hash/fnv"
	"math/bits"
)

// An index is a treap of the open nodes, ordered by load. Each subtree summarizes the room in it,
// so a search skips whole subtrees and finds the emptiest or fullest node that fits in O(log n).
type index struct{ root *node }

// A summary bounds what any one node of a subtree offers.
type summary struct {
	cores, memory int64
	// grewAt is the latest stamp at which room appeared.
	grewAt uint64
	traits traits
}

// traits is a Bloom filter of labels, racks and the named resources that have some left.
type traits uint64

func labelTraits(labels ...string) (t traits) {
	for _, label := range labels {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(label))
		t |= 1 << (mix(hash.Sum64()) % 64)
	}
	return t
}

func resourceTraits(v vector) (t traits) {
	for d := firstNamed; d < len(v); d++ {
		if v[d] > 0 {
			t |= 1 << (d % 64)
		}
	}
	return t
}

// mix scrambles x, which gives the treap its balance without a random source.
func mix(x uint64) uint64 {
	for range 2 {
		high, low := bits.Mul64(x+1, 0x9e3779b97f4a7c15)
		x = high ^ low
	}
	return x
}

func (s *summary) include(other *summary) {
	s.cores, s.memory = max(s.cores, other.cores), max(s.memory, other.memory)
	s.grewAt, s.traits = max(s.grewAt, other.grewAt), s.traits|other.traits
}

// covers reports whether s offers what want needs, in room newer than want.grewAt.
func (s *summary) covers(want *summary) bool {
	return s.cores >= want.cores && s.memory >= want.memory &&
		s.grewAt > want.grewAt && s.traits&want.traits == want.traits
}

// entry is a node's place in the index.
type entry struct {
	load         float64
	serial, rank uint64
	left, right  *node
	own, subtree summary
}

func (n *node) before(other *node) bool {
	return n.load < other.load || n.load == other.load && n.serial < other.serial
}

func (n *node) summarize() *node {
	n.subtree = n.own
	if n.left != nil {
		n.subtree.include(&n.left.subtree)
	}
	if n.right != nil {
		n.subtree.include(&n.right.subtree)
	}
	return n
}

func (x *index) insert(n *node) { x.root = inserted(x.root, n) }
func (x *index) remove(n *node) { x.root = removed(x.root, n) }

func inserted(tree, n *node) *node {
	if tree == nil || n.rank > tree.rank {
		n.left, n.right = split(tree, n)
		return n.summarize()
	}
	if n.before(tree) {
		tree.left = inserted(tree.left, n)
	} else {
		tree.right = inserted(tree.right, n)
	}
	tree.subtree.include(&n.own)
	return tree
}

func removed(tree, n *node) *node {
	switch {
	case tree == n:
		return joined(n.left, n.right)
	case n.before(tree):
		tree.left = removed(tree.left, n)
	default:
		tree.right = removed(tree.right, n)
	}
	return tree.summarize()
}

func split(tree, at *node) (before, after *node) {
	if tree == nil {
		return nil, nil
	}
	if tree.before(at) {
		tree.right, after = split(tree.right, at)
		return tree.summarize(), after
	}
	before, tree.left = split(tree.left, at)
	return before, tree.summarize()
}

func joined(before, after *node) *node {
	switch {
	case before == nil:
		return after
	case after == nil:
		return before
	case before.rank > after.rank:
		before.right = joined(before.right, after)
		return before.summarize()
	default:
		after.left = joined(before, after.left)
		return after.summarize()
	}
}

// find returns the first node, from the emptiest or else the fullest, that covers want and
// that accept takes. Since traits may collide, accept must make the exact check.
func (x *index) find(want summary, fullestFirst bool, accept func(*node) bool) *node {
	return x.root.find(&want, fullestFirst, accept)
}

func (n *node) find(want *summary, fullestFirst bool, accept func(*node) bool) *node {
	if n == nil || !n.subtree.covers(want) {
		return nil
	}
	first, last := n.left, n.right
	if fullestFirst {
		first, last = last, first
	}
	if found := first.find(want, fullestFirst, accept); found != nil {
		return found
	}
	if n.own.covers(want) && accept(n) {
		return n
	}
	return last.find(want, fullestFirst, accept)
}

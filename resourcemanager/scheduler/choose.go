package scheduler

import (
	"cmp"
	"maps"
)

// spreadChoices is how many of the emptiest nodes are compared for the application's own containers.
const spreadChoices = 4

// choose returns the best node with room for a container of the ask: a preferred node, then one
// on a preferred rack, then any. It never waits for a better one.
func (s *Scheduler) choose(k *ask, gate *gate) *node {
	pack := cmp.Or(k.Strategy, k.app.user.queue.strategy) == Pack
	usable := func(n *node) bool { return k.size.fitsIn(n.room) && k.allows(n) && gate.admits(n) }
	if len(k.Nodes)+len(k.Racks) > 0 {
		if n := s.chooseNear(k, pack, usable); n != nil || k.Strict {
			return n
		}
	}
	n := s.chooseAmong(k, k.want, pack, usable)
	if n == nil {
		s.hasRoom(k.shape)
	}
	return n
}

func (s *Scheduler) chooseNear(k *ask, pack bool, usable func(*node) bool) (best *node) {
	if !s.hasRoom(k.shape) {
		return nil
	}
	racks := map[string]bool{}
	for _, name := range k.Nodes {
		for _, n := range s.nodesNamed(name) {
			racks[n.Rack] = true
			if usable(n) && (best == nil || n.before(best) != pack) {
				best = n
			}
		}
	}
	if best != nil || len(racks)+len(k.Racks) == 0 || k.Strict && len(k.Racks) == 0 {
		return best
	}
	want := k.want
	if maps.Copy(racks, k.racks); len(racks) == 1 {
		want.traits |= labelTraits(sortedKeys(racks)...)
	}
	return s.chooseAmong(k, want, pack, func(n *node) bool { return racks[n.Rack] && usable(n) })
}

// chooseAmong packs onto the fullest node, or spreads onto the one, of the emptiest few, that has
// least of the same application.
func (s *Scheduler) chooseAmong(k *ask, want summary, pack bool, usable func(*node) bool) (best *node) {
	if pack {
		return s.index.find(want, true, usable)
	}
	seen, fewest := 0, 0
	s.index.find(want, false, func(n *node) bool {
		if !usable(n) {
			return false
		}
		own := k.app.onNode[n]
		if master := k.app.master; master != nil && master.node == n {
			own--
		}
		if best == nil || own < fewest {
			best, fewest = n, own
		}
		seen++
		return own == 0 || seen == spreadChoices
	})
	return best
}

package tasks

import (
	"cmp"
	"slices"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

const defaultPool = "default"

// pool holds live sets, and pools nested in it.
type pool struct {
	cm.PoolConfig
	parent   *pool
	children []*pool
	// sets is in FIFO order.
	sets    []*set
	running int
	// forget, if set, drops a pool that a job made up once it is empty.
	forget func()
}

func (s *Scheduler) buildPools() {
	s.root = &pool{PoolConfig: cm.PoolConfig{Fair: s.config.Tasks.Fair}}
	s.pools = map[string]*pool{}
	if s.config.Tasks.Fair {
		for _, config := range s.config.Tasks.Pools {
			s.addPool(s.root, config)
		}
	}
}

func (s *Scheduler) addPool(parent *pool, config cm.PoolConfig) *pool {
	p := &pool{PoolConfig: config, parent: parent}
	parent.children = append(parent.children, p)
	s.pools[config.Name] = p
	for _, nested := range config.Pools {
		s.addPool(p, nested)
	}
	return p
}

func (s *Scheduler) poolFor(name string) *pool {
	if !s.config.Tasks.Fair {
		return s.root
	}
	name = cmp.Or(name, defaultPool)
	if p := s.pools[name]; p != nil {
		return p
	}
	p := s.addPool(s.root, cm.PoolConfig{Name: name, Weight: 1})
	p.forget = func() {
		delete(s.pools, name)
		s.root.children = without(s.root.children, p)
	}
	return p
}

func byArrival(a, b *set) int {
	return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Stage, b.Stage))
}

func (p *pool) add(s *set) {
	s.pool = p
	at, _ := slices.BinarySearchFunc(p.sets, s, byArrival)
	p.sets = slices.Insert(p.sets, at, s)
}

func (p *pool) remove(s *set) {
	if p.sets = without(p.sets, s); len(p.sets) == 0 && p.forget != nil {
		p.forget()
	}
}

func (p *pool) addRunning(n int) {
	for ; p != nil; p = p.parent {
		p.running += n
	}
}

// inOrder yields the sets that want room, the most deserving first. A pool's own sets come
// before its nested pools, which always share fairly. A workflow may have thousands of sets
// waiting, so a caller that stops early pays only for those that it has seen.
func (p *pool) inOrder(yield func(*set) bool) { p.visit(yield) }

func (p *pool) visit(yield func(*set) bool) (more bool) {
	sets := p.sets
	if p.Fair {
		sets = slices.Clone(sets)
		slices.SortStableFunc(sets, func(a, b *set) int { return cmp.Compare(a.running, b.running) })
	}
	for _, s := range sets {
		if s.wantsRoom() && !yield(s) {
			return false
		}
	}
	slices.SortFunc(p.children, byNeed)
	for _, child := range p.children {
		if !child.visit(yield) {
			return false
		}
	}
	return true
}

// contested reports whether sets take turns task by task, as several do under fair sharing.
func (s *Scheduler) contested() bool {
	if !s.config.Tasks.Fair {
		return false
	}
	wanting := 0
	for _, p := range s.pools {
		for _, set := range p.sets {
			if set.wantsRoom() {
				if wanting++; wanting > 1 {
					return true
				}
			}
		}
	}
	return false
}

// byNeed compares ratios by cross-multiplying, so that equal shares tie exactly.
func byNeed(a, b *pool) int {
	aShort, bShort := a.running < a.MinShare, b.running < b.MinShare
	order := cmp.Compare(a.running*b.Weight, b.running*a.Weight)
	switch {
	case aShort && bShort:
		order = cmp.Compare(a.running*b.MinShare, b.running*a.MinShare)
	case aShort:
		order = -1
	case bShort:
		order = 1
	}
	return cmp.Or(order, cmp.Compare(a.Name, b.Name))
}

package scheduler

import (
	"fmt"
	"slices"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// A shape is a size with the labels that it needs. Asks of one shape share what searches have learned.
type shape struct {
	size      vector
	resources *api.Resources
	labels    []string
	// want.grewAt is the last stamp at which no node had room, so only newer room is searched.
	want summary
	// asks counts the asks that wait for it. While there are any, it is at Scheduler.wanted[at].
	asks, at int
}

type shapeKey struct {
	cores, memory int64
	rest          string
}

// maxShapes bounds the cache of shapes. One that is dropped from it still works.
const maxShapes = 4096

func (s *Scheduler) shapeOf(size *api.Resources, labels []string) *shape {
	key := shapeKey{cores: size.GetCores(), memory: size.GetMemoryBytes()}
	if len(size.GetNamed())+len(labels) > 0 {
		key.rest = fmt.Sprintf("%v%q", size.GetNamed(), labels)
	}
	if known := s.shapes[key]; known != nil {
		return known
	}
	if len(s.shapes) >= maxShapes {
		clear(s.shapes)
	}
	v := s.dimensions.vector(size)
	s.shapes[key] = &shape{
		size: v, resources: s.dimensions.resources(v), labels: labels,
		want: summary{cores: v[cores], memory: v[memory], traits: labelTraits(labels...) | resourceTraits(v)},
	}
	return s.shapes[key]
}

func (s *Scheduler) masterShape(spec *Application) *shape {
	return s.shapeOf(spec.Master, slices.Concat(spec.Labels, spec.MasterLabels))
}

func (s *Scheduler) countWanted(k *ask, change int) {
	sh := k.shape
	k.app.user.queue.countShape(sh, change)
	if sh.asks == 0 {
		sh.at, s.wanted = len(s.wanted), append(s.wanted, sh)
	}
	if sh.asks += change; sh.asks == 0 {
		last := s.wanted[len(s.wanted)-1]
		s.wanted[sh.at], last.at = last, sh.at
		s.wanted = s.wanted[:len(s.wanted)-1]
	}
}

func (sh *shape) fits(n *node) bool {
	return !n.Closed && sh.size.fitsIn(n.room) && n.hasLabels(sh.labels)
}

// hasRoom reports whether any node has room for the shape, and remembers if none has.
func (s *Scheduler) hasRoom(sh *shape) bool {
	if s.index.find(sh.want, false, sh.fits) != nil {
		return true
	}
	sh.want.grewAt = s.stamp
	return false
}

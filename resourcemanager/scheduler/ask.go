package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

type ask struct {
	Ask
	*shape
	app    *app
	master bool
	// excluded, preferred and racks are the ask's lists as sets.
	excluded, preferred, racks map[string]bool
	// stuckIn is the last round in which it could not be placed.
	stuckIn uint64

	// held counts the containers that its holds are for.
	holds []*hold
	held  int
	// lapses counts its reservations that ran out. It makes no other before restUntil.
	lapses    int
	restUntil time.Time
	// gangExpires is when all the reservations of a gang lapse together.
	gangExpires time.Time
}

// AskMaster asks for the master of a new attempt, in place of whatever the last attempt wanted.
func (s *Scheduler) AskMaster(id AppID) {
	a := s.apps[id]
	if a == nil || a.removed || a.evicted || a.Master == nil {
		return
	}
	k := &ask{Ask: Ask{Count: 1, Size: a.Master}, shape: s.masterShape(&a.Application), app: a, master: true}
	s.replaceAsks(a, []*ask{k})
}

// SetAsks replaces all of an application's asks. If one of them can never be met, the error
// says why and nothing changes.
func (s *Scheduler) SetAsks(id AppID, specs []Ask) error {
	a := s.apps[id]
	if a == nil || a.removed || a.evicted {
		return nil
	}
	if len(specs) > MaxAsks {
		return fmt.Errorf("%d asks; the limit is %d", len(specs), MaxAsks)
	}
	specs = slices.DeleteFunc(slices.Clone(specs), func(spec Ask) bool { return spec.Count == 0 })
	slices.SortFunc(specs, func(a, b Ask) int { return cmp.Compare(a.ID, b.ID) })
	asks := make([]*ask, len(specs))
	for i, spec := range specs {
		if i > 0 && spec.ID == specs[i-1].ID {
			return fmt.Errorf("two asks have the id %d", spec.ID)
		}
		if err := spec.validate(); err != nil {
			return err
		}
		// An ask that has only changed its count keeps its holds, and is not judged again.
		if asks[i] = a.askLike(spec); asks[i] != nil {
			continue
		}
		labels := slices.Concat(a.Labels, spec.Labels)
		if err := s.checkAsk(a, &spec, labels); err != nil {
			return err
		}
		asks[i] = &ask{
			Ask: spec, shape: s.shapeOf(spec.Size, labels), app: a,
			excluded: setOf(spec.Excluded), preferred: setOf(spec.Nodes), racks: setOf(spec.Racks),
		}
	}
	for i, k := range asks {
		k.Count = specs[i].Count
		s.trimHolds(k)
	}
	s.replaceAsks(a, asks)
	if len(asks) > 0 {
		a.setNeed(need{asks[0].shape, asks[0].atOnce()})
		a.accepted = asks[0].shape
	}
	return nil
}

func (s *Scheduler) checkAsk(a *app, spec *Ask, labels []string) error {
	if known := a.accepted; known != nil && !spec.Gang && sameSize(known.resources, spec.Size) && slices.Equal(known.labels, labels) {
		return nil
	}
	if err := s.checkFit(a.user.queue, "a container", spec.Size, labels, spec.atOnce()); err != nil {
		return err
	}
	return s.checkTogether(a.user.queue, &a.Application, need{s.shapeOf(spec.Size, labels), spec.atOnce()})
}

func sameSize(a, b *api.Resources) bool { return a.FitsIn(b) && b.FitsIn(a) }

func (spec *Ask) validate() error {
	switch {
	case spec.Count < 0 || spec.Count > MaxAskCount:
		return fmt.Errorf("an ask for %d containers; the count must be between 0 and %d", spec.Count, MaxAskCount)
	case spec.Gang && spec.Count > maxGang:
		return fmt.Errorf("a gang of %d containers; the limit is %d", spec.Count, maxGang)
	case spec.Strict && len(spec.Nodes)+len(spec.Racks) == 0:
		return fmt.Errorf("ask %d is strict but names no node or rack", spec.ID)
	case spec.Strategy != "" && spec.Strategy != Spread && spec.Strategy != Pack:
		return fmt.Errorf("the strategy is %q; it must be %s or %s", spec.Strategy, Spread, Pack)
	}
	return nil
}

// atOnce returns how many containers must be placed together.
func (spec *Ask) atOnce() int {
	if spec.Gang {
		return spec.Count
	}
	return 1
}

func (a *app) askByID(id uint64) *ask {
	if at, found := slices.BinarySearchFunc(a.asks, id, func(k *ask, id uint64) int { return cmp.Compare(k.ID, id) }); found {
		return a.asks[at]
	}
	return nil
}

func (a *app) askLike(spec Ask) *ask {
	k := a.askByID(spec.ID)
	same := k != nil && !k.master && sameSize(k.Size, spec.Size) &&
		k.Gang == spec.Gang && k.atOnce() == spec.atOnce() && k.Strict == spec.Strict && k.Strategy == spec.Strategy &&
		slices.Equal(k.Labels, spec.Labels) && slices.Equal(k.Excluded, spec.Excluded) &&
		slices.Equal(k.Nodes, spec.Nodes) && slices.Equal(k.Racks, spec.Racks)
	if !same {
		return nil
	}
	return k
}

func (s *Scheduler) replaceAsks(a *app, asks []*ask) {
	for _, k := range asks {
		s.countWanted(k, +1)
	}
	old := a.asks
	a.asks = asks
	for _, k := range old {
		s.countWanted(k, -1)
		if a.askByID(k.ID) != k {
			k.Count = 0
			s.trimHolds(k)
		}
	}
	a.updateLine()
	s.changed = true
}

// allows reports whether the ask may use a node, whatever room is there.
func (k *ask) allows(n *node) bool {
	if n.Closed || !n.hasLabels(k.labels) || k.excluded[n.ID] || k.excluded[n.Host] {
		return false
	}
	return !k.Strict || k.preferred[n.ID] || k.preferred[n.Host] || k.racks[n.Rack]
}

func setOf(names []string) map[string]bool {
	if len(names) == 0 {
		return nil
	}
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

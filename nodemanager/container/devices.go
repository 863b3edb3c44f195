package container

import (
	"fmt"
	"slices"
)

// devicePool hands out devices by id, so that no two containers share one.
type devicePool struct {
	ids  map[string][]string
	busy map[device]bool
}

type device struct{ kind, id string }

func newDevicePool(ids map[string][]string) devicePool { return devicePool{ids, map[device]bool{}} }

// take gives all that is wanted or nothing. Resources that have no ids are only counted, and not here.
func (p devicePool) take(wanted map[string]int64) (map[string][]string, error) {
	taken := map[string][]string{}
	for kind, count := range wanted {
		ids, named := p.ids[kind]
		if !named {
			continue
		}
		free := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return p.busy[device{kind, id}] })
		if int64(len(free)) < count {
			return nil, fmt.Errorf("%d of %s are wanted and %d are free", count, kind, len(free))
		}
		taken[kind] = free[:count]
	}
	p.hold(taken)
	return taken, nil
}

func (p devicePool) hold(devices map[string][]string)    { p.mark(devices, true) }
func (p devicePool) release(devices map[string][]string) { p.mark(devices, false) }

func (p devicePool) mark(devices map[string][]string, busy bool) {
	for kind, ids := range devices {
		for _, id := range ids {
			p.busy[device{kind, id}] = busy
		}
	}
}

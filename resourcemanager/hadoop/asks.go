package hadoop

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

const (
	// anywhere is the place of the request that gives an ask's total.
	anywhere = "*"

	// Both sides serve lower numbers first, so each of YARN's priorities has a band of ask ids.
	// The last band takes all that are higher.
	bandSize = scheduler.MaxAsks
	bands    = (api.MaxAskID + 1) / bandSize

	maxPlaces     = 100_000  // in all of a master's asks
	maxPlaceBytes = 48 << 10 // passed on for one ask
)

// askKey is what YARN tells requests apart by.
type askKey struct {
	priority  int32
	requestID int64
	size      string
}

// ask gathers the requests with one key: one for each host and rack, and one for anywhere.
type ask struct {
	askKey
	id     uint32
	size   *api.Resources
	wanted int64
	strict bool
	label  string
	places map[string]int32
}

// askBook translates YARN's asks, which count what is outstanding, into Bobbin's, which count
// from the start. It adds only the grants that the master has been told of, so one that is on
// its way counts toward what the master asks for, and is not made twice.
type askBook struct {
	byKey    map[askKey]*ask
	byID     map[uint32]*ask
	granted  map[uint32]int64
	nextSlot [bands]uint32
	places   int
}

func newAskBook(granted map[uint32]int64) *askBook {
	b := &askBook{byKey: map[askKey]*ask{}, byID: map[uint32]*ask{}, granted: map[uint32]int64{}}
	maps.Copy(b.granted, granted)
	return b
}

// update returns the asks that the requests change, and whether more is wanted than before.
func (b *askBook) update(requests []*yarnpb.ResourceRequest) (asks []*api.Ask, more bool, err error) {
	changed := map[uint32]*ask{}
	for _, request := range requests {
		a := b.find(request, changed)
		if a == nil || b.places >= maxPlaces && request.GetCount() > 0 {
			err = hadoopipc.Throw(invalidAsk, "a master may have %d kinds of request open, which name %d places in all", bandSize, maxPlaces)
			continue
		}
		changed[a.id] = a
		count := max(request.GetCount(), 0)
		switch place := request.GetPlace(); {
		case place == anywhere:
			more = more || int64(count) > a.wanted
			a.wanted, a.strict, a.label = int64(count), !request.GetRelaxLocality(), request.GetLabel()
		case request.GetRelaxLocality():
			b.setPlace(a, place, count)
		default: // A rack that is named only for the sake of its hosts.
			b.setPlace(a, place, 0)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(changed)) {
		asks = append(asks, b.native(changed[id]))
	}
	return asks, more, err
}

func (b *askBook) setPlace(a *ask, place string, count int32) {
	b.places -= len(a.places)
	if a.places[place] = count; count <= 0 || len(place) > maxPlaceBytes {
		delete(a.places, place)
	}
	b.places += len(a.places)
}

// find gives a new key the id of its band that has lain unused the longest. It returns nil if all are in use.
func (b *askBook) find(request *yarnpb.ResourceRequest, changed map[uint32]*ask) *ask {
	size := containerSize(request.GetSize())
	key := askKey{request.GetPriority().GetValue(), request.GetRequestId(), fmt.Sprint(size.GetCores(), size.GetMemoryBytes(), size.GetNamed())}
	if a := b.byKey[key]; a != nil {
		return a
	}
	band := uint32(max(0, min(key.priority, bands-1)))
	for range bandSize {
		id := band*bandSize + b.nextSlot[band]%bandSize
		b.nextSlot[band]++
		if old := b.byID[id]; old != nil && (old.wanted > 0 || changed[id] != nil) {
			continue
		} else if old != nil {
			b.places -= len(old.places)
			delete(b.byKey, old.askKey)
		}
		a := &ask{askKey: key, id: id, size: size, places: map[string]int32{}}
		b.byKey[key], b.byID[id] = a, a
		return a
	}
	return nil
}

func (b *askBook) native(a *ask) *api.Ask {
	native := &api.Ask{Id: a.id, Size: a.size, StrictLocality: a.strict, Labels: labels(a.label)}
	if a.wanted > 0 {
		native.Total = b.granted[a.id] + a.wanted
	}
	mostWantedFirst := func(x, y string) int { return cmp.Or(cmp.Compare(a.places[y], a.places[x]), cmp.Compare(x, y)) }
	room := maxPlaceBytes
	for _, place := range slices.SortedFunc(maps.Keys(a.places), mostWantedFirst) {
		switch room -= len(place) + 4; {
		case room < 0:
			return native
		case strings.HasPrefix(place, "/"):
			native.Racks = append(native.Racks, place)
		default:
			native.Nodes = append(native.Nodes, place)
		}
	}
	return native
}

// take counts a grant and returns its ask, or nil if that is not one of this book's.
func (b *askBook) take(grant *api.Grant) *ask {
	b.granted[grant.GetAskId()]++
	a := b.byID[grant.GetAskId()]
	if a == nil || !a.size.Minus(grant.GetSize()).IsZero() {
		return nil
	}
	a.wanted = max(a.wanted-1, 0)
	return a
}

// refused notes that the leader has dropped an ask.
func (b *askBook) refused(id uint32) {
	if a := b.byID[id]; a != nil {
		a.wanted = 0
	}
}

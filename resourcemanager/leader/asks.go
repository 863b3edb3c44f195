package leader

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

// maxUnseenCompletions bounds what is kept for a master that asks and never listens.
const maxUnseenCompletions = 1 << 20

// syncAsks takes in changed asks and tells the scheduler all that an attempt still wants.
// An ask that can never be met is refused alone.
func (l *Leader) syncAsks(app *application, record *state.Application, changed []*api.Ask) {
	if l.pending(app, record) == 0 {
		app.waitingSince, app.reason = l.clock, ""
	}
	if app.asks == nil {
		app.asks = map[uint32]*api.Ask{}
	}
	for _, ask := range changed {
		app.asks[ask.GetId()] = ask
	}
	maps.DeleteFunc(app.asks, func(_ uint32, ask *api.Ask) bool { return l.outstanding(app, ask) == 0 })

	wanted := make([]scheduler.Ask, 0, len(app.asks)+1)
	for _, ask := range app.asks {
		wanted = append(wanted, scheduler.Ask{
			ID: uint64(ask.Id), Count: int(l.outstanding(app, ask)), Size: ask.Size, Labels: ask.Labels, Nodes: ask.Nodes, Racks: ask.Racks,
			Strict: ask.StrictLocality, Excluded: app.excluded, Gang: ask.Gang, Strategy: strategy(ask),
		})
	}
	slices.SortFunc(wanted, func(a, b scheduler.Ask) int { return cmp.Compare(a.ID, b.ID) })
	if missing := missingExecutors(app, record); missing > 0 {
		wanted = append(wanted, scheduler.Ask{
			ID: api.ExecutorsAskID, Count: int(missing), Size: record.Executors.GetTemplate().GetSize(), Excluded: app.excluded, Strategy: scheduler.Spread,
		})
	}

	if record.LastCompletion-record.Acknowledged > maxUnseenCompletions || l.scheduler.SetAsks(scheduler.AppID(app.number), wanted) != nil {
		l.siftAsks(app, record, wanted, changed)
	}
}

// siftAsks adds the changed asks one by one to those that stand, and refuses each that cannot be met.
func (l *Leader) siftAsks(app *application, record *state.Application, wanted []scheduler.Ask, changed []*api.Ask) {
	doubted := map[uint64]bool{api.ExecutorsAskID: true}
	for _, ask := range changed {
		doubted[uint64(ask.GetId())] = true
	}
	id, unseen := scheduler.AppID(app.number), record.LastCompletion-record.Acknowledged
	accepted := slices.DeleteFunc(slices.Clone(wanted), func(ask scheduler.Ask) bool { return doubted[ask.ID] })
	tries := scheduler.MaxAsks - len(accepted) // A try may look at every node, so failed ones count too.
	for _, ask := range wanted {
		var err error
		switch {
		case !doubted[ask.ID]:
			continue
		case unseen > maxUnseenCompletions:
			err = fmt.Errorf("the master has not read its last %d completions", unseen)
		case tries == 0:
			err = fmt.Errorf("an application may have %d asks open at once", scheduler.MaxAsks)
		default:
			tries--
			err = l.scheduler.SetAsks(id, append(slices.Clip(accepted), ask))
		}
		if err != nil {
			l.refuse(app, uint32(ask.ID), err.Error())
		} else {
			accepted = append(accepted, ask)
		}
	}
	_ = l.scheduler.SetAsks(id, accepted) // It has them all already, so it judges none.
}

func (l *Leader) refuse(app *application, ask uint32, reason string) {
	delete(app.asks, ask)
	if response := l.respond(app, itemWeight); response != nil {
		response.Refusals = append(response.Refusals, &api.Refusal{AskId: ask, Reason: reason})
	}
}

func strategy(ask *api.Ask) scheduler.Strategy {
	switch {
	case ask.Pack == nil:
		return ""
	case *ask.Pack:
		return scheduler.Pack
	default:
		return scheduler.Spread
	}
}

func (l *Leader) outstanding(app *application, ask *api.Ask) int64 {
	granted := l.cluster.Granted(app.number, ask.GetId())
	return max(ask.GetTotal(), granted) - granted
}

// missingExecutors is how many to start from the template. None start before there is a master to serve.
func missingExecutors(app *application, record *state.Application) int32 {
	if !record.Registered() || app.executorFailures >= maxExecutorFailures {
		return 0
	}
	return max(0, record.Executors.GetCount()-app.executors)
}

// pending counts the containers that an application waits for, its master's included.
func (l *Leader) pending(app *application, record *state.Application) int64 {
	if record.Ended() {
		return 0
	}
	count := int64(missingExecutors(app, record))
	for _, ask := range app.asks {
		count += l.outstanding(app, ask)
	}
	if !record.Unmanaged() && record.Attempt().MasterContainer == 0 {
		count++
	}
	return count
}

package leader

import (
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// maxPlacements keeps a round short, so that a large ask delays no other event for long.
const maxPlacements = 2048

func schedulerID(key state.Key) scheduler.ContainerID {
	return scheduler.ContainerID{App: scheduler.AppID(key.App()), Seq: uint64(key.Number())}
}

func stateKey(id scheduler.ContainerID) state.Key {
	return state.NewKey(uint32(id.App), uint32(id.Seq))
}

// schedule carries out what the scheduler decides, and returns when to ask it again.
func (l *Leader) schedule() time.Time {
	decided := l.scheduler.Schedule(l.now, maxPlacements)
	for _, grant := range l.group(decided.Placements) {
		l.grant(grant)
	}
	for _, notice := range decided.Notices {
		if container, live := l.cluster.Container(stateKey(notice.ID)); live {
			l.warn(container, api.ExitCause_EXIT_CAUSE_PREEMPTED, notice.Deadline)
		}
	}
	for _, kill := range decided.Kills {
		if container, live := l.cluster.Container(stateKey(kill.ID)); live {
			l.stop(container, api.ExitCause_EXIT_CAUSE_PREEMPTED, kill.Reason)
		}
	}
	for _, eviction := range decided.Evictions {
		l.end(&statepb.End{App: uint32(eviction.App), Status: api.FinalStatus_FINAL_STATUS_KILLED, Diagnostics: eviction.Reason})
	}
	if len(decided.Placements) >= maxPlacements || len(decided.Evictions) > 0 {
		return l.now
	}
	return decided.Wake
}

// group turns each application's runs of like placements into one op apiece.
func (l *Leader) group(placements []scheduler.Placement) []*statepb.Grant {
	var grants []*statepb.Grant
	latest := map[scheduler.AppID]*statepb.Grant{}
	for _, p := range placements {
		grant := latest[p.ID.App]
		if grant == nil || grant.Master || p.Master || grant.Ask != uint32(p.Ask) {
			grant = &statepb.Grant{App: uint32(p.ID.App), First: uint32(p.ID.Seq), Ask: uint32(p.Ask), Master: p.Master, Size: p.Size}
			latest[p.ID.App], grants = grant, append(grants, grant)
		}
		n, _ := l.nodes.Get(p.Node)
		grant.Nodes = append(grant.Nodes, n.Number)
	}
	return grants
}

func (l *Leader) grant(op *statepb.Grant) {
	l.do(&statepb.Op{Change: &statepb.Op_Grant{Grant: op}})
	app, record := l.application(op.App)
	for _, container := range l.cluster.Containers(op.App, op.First-1) {
		l.hold(app, container)
		if startedByLeader(container) {
			l.start(container, record)
		}
		if !container.Master {
			l.sendGrant(app, record, container)
		}
	}
	if op.Master {
		l.awaitMaster(app, record)
	}
	l.round.Granted += len(op.Nodes)
	l.round.Waits = append(l.round.Waits, l.clock-app.waitingSince)
	app.waitingSince = l.clock
	l.changed(app, op.Master)
}

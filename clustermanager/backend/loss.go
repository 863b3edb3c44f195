package backend

import (
	"fmt"
	"maps"
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

const (
	// exitWait is how long the cluster has to report the exit of a disconnected executor.
	exitWait = 3 * time.Second
	// leastFailureLimit leaves room for one task to crash an executor on each of its tries.
	leastFailureLimit = 8
	// graveyardSize bounds how many departed executors are remembered.
	graveyardSize = 10_000
)

// graveyard remembers departed executors, and whether each one's end has been accounted for.
type graveyard struct {
	settled map[cm.ExecutorID]bool
	order   []cm.ExecutorID
}

func (g *graveyard) holds(id cm.ExecutorID) bool {
	_, held := g.settled[id]
	return held
}

func (g *graveyard) add(id cm.ExecutorID, settled bool) {
	if g.settled == nil {
		g.settled = map[cm.ExecutorID]bool{}
	}
	if !g.holds(id) {
		if g.order = append(g.order, id); len(g.order) > graveyardSize {
			delete(g.settled, g.order[0])
			g.order = g.order[1:]
		}
	}
	g.settled[id] = settled
}

// Exited reports the end of an executor, registered or not. Any goroutine may call it.
func (e *Endpoint) Exited(id cm.ExecutorID, loss cm.Loss) {
	e.driver.Post(func() { e.lose(id, loss) })
}

// Warned reports that the cluster will soon take an executor. Any goroutine may call it.
func (e *Endpoint) Warned(id cm.ExecutorID, reason string) {
	e.driver.Post(func() { e.DecommissionExecutor(id, reason) })
}

// AllExited reports that every executor so far is gone, or about to be. Any goroutine may call it.
func (e *Endpoint) AllExited(loss cm.Loss) {
	e.driver.Post(func() {
		for _, id := range slices.Concat(slices.Sorted(maps.Keys(e.executors)), e.gone.order) {
			if !e.gone.settled[id] {
				e.lose(id, loss)
			}
		}
	})
}

// disconnected stops using an executor at once, and leaves it to the cluster to say why it went.
func (e *Endpoint) disconnected(id cm.ExecutorID) {
	if e.executors[id] == nil || e.finishing {
		return
	}
	e.detach(id, "")
	e.gone.add(id, false)
	e.scheduler.ExecutorDisconnected(id)
	e.driver.After(exitWait, func() {
		if !e.gone.settled[id] {
			e.KillExecutor(id, cm.Loss{Reason: "its connection broke and the cluster has not said why"})
		}
	})
}

// KillExecutor ends an executor at once. Another is obtained if one is wanted.
func (e *Endpoint) KillExecutor(id cm.ExecutorID, loss cm.Loss) {
	if e.executors[id] != nil || e.gone.holds(id) && !e.gone.settled[id] {
		e.lose(id, loss)
		e.provider.Kill(id)
	}
}

// KillExecutorsOnHost ends every executor on a host, given by name or by node id.
func (e *Endpoint) KillExecutorsOnHost(host string, loss cm.Loss) {
	for _, id := range slices.Sorted(maps.Keys(e.executors)) {
		if x := e.executors[id]; x.Host == host || x.Node == host {
			e.KillExecutor(id, loss)
		}
	}
}

func (e *Endpoint) lose(id cm.ExecutorID, loss cm.Loss) {
	if e.finishing {
		return
	}
	charged := !e.gone.settled[id] && !loss.Blameless
	if x := e.executors[id]; x != nil {
		charged = charged && x.leaving == ""
		e.detach(id, loss.Reason)
	}
	e.gone.add(id, true)
	e.scheduler.ExecutorLost(id, loss)
	if charged {
		e.driver.Logger().Warn("executor lost", "executor", id, "reason", loss.Reason)
		if e.failures++; e.failures >= max(leastFailureLimit, 2*e.wanted.count) {
			e.driver.Fail(fmt.Errorf("%d executors failed with no task finished in between; the last: %s", e.failures, loss.Reason))
			return
		}
	}
	e.updateWanted(e.wanted.excluded)
}

// detach tells an executor to stop, in case it is alive, and hears no more from it.
func (e *Endpoint) detach(id cm.ExecutorID, reason string) {
	x := e.executors[id]
	x.link.send(stopOrder(reason))
	x.link.close()
	delete(e.executors, id)
	e.withdraw(id)
}

func (e *Endpoint) withdraw(id cm.ExecutorID) {
	e.offerable = slices.DeleteFunc(e.offerable, func(other cm.ExecutorID) bool { return other == id })
}

// DecommissionExecutor lets an executor finish its tasks. Its replacement is asked for at once.
func (e *Endpoint) DecommissionExecutor(id cm.ExecutorID, reason string) {
	if x := e.executors[id]; x != nil && x.leaving == "" {
		x.leaving = "decommissioned: " + reason
		e.withdraw(id)
		e.scheduler.Decommission(id)
		e.updateWanted(e.wanted.excluded)
		e.ReviveOffers()
	}
}

// releaseDecommissioned lets go of the leaving executors that are idle. One that has
// the only copy of some data stays to serve it while others can run the tasks.
func (e *Endpoint) releaseDecommissioned() {
	if len(e.offerable) == len(e.executors) {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(e.executors)) {
		x := e.executors[id]
		if x.leaving == "" || e.scheduler.Busy(id) {
			continue
		}
		if e.driver.Now().Sub(x.lastActive) > lingerLimit || x.NodeServesShuffle || !e.driver.HoldsData(id) {
			e.KillExecutor(id, cm.Loss{Reason: x.leaving, Blameless: true})
		}
	}
}

// lingerLimit bounds that stay, since its replacement may need the room.
const lingerLimit = 10 * time.Second

package nodemanager

import (
	"context"
	"errors"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/sleep"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const (
	sweepInterval     = time.Minute
	retirementTimeout = 10 * time.Minute
	parallelRetirees  = 8
)

// applicationQueue holds the applications that have ended and whose files are still to be dealt with.
type applicationQueue struct {
	mu      *sync.Mutex
	waiting map[string]bool
	added   bell
}

func newApplicationQueue() applicationQueue {
	return applicationQueue{new(sync.Mutex), map[string]bool{}, newBell()}
}

func (q applicationQueue) add(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting[id] = true
	q.added.ring()
}

func (q applicationQueue) takeAll() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer clear(q.waiting)
	return slices.Collect(maps.Keys(q.waiting))
}

// keepHouse retires applications as they end, and sweeps now and then.
func (n *node) keepHouse(ctx context.Context) {
	var (
		retirements errgroup.Group
		retiring    sync.Map
	)
	retirements.SetLimit(parallelRetirees)
	defer retirements.Wait() //nolint:errcheck // They log their own errors.
	sweep := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-n.sweepNow:
			sweep.Reset(0)
		case <-sweep.C:
			n.sweep()
			sweep.Reset(sweepInterval)
		case <-n.finished.added:
			for _, id := range n.finished.takeAll() {
				if _, busy := retiring.LoadOrStore(id, true); !busy {
					retirements.Go(func() error {
						defer retiring.Delete(id)
						n.retire(ctx, id)
						return nil
					})
				}
			}
		}
	}
}

// retire removes all of an application but its logs. If the node stops halfway, it lists the
// application when it next registers, and is told again.
func (n *node) retire(ctx context.Context, id string) {
	bounded, cancel := context.WithTimeout(ctx, retirementTimeout)
	defer cancel()
	ofApplication := func(claims *api.TokenClaims) bool { return claims.GetApplicationId() == id }
	err := errors.Join(
		n.containers.StopAll(bounded, ofApplication, api.ExitCause_EXIT_CAUSE_KILLED, "its application has ended"),
		n.shuffle.Remove(id),
		n.archive(bounded, id),
	)
	if ctx.Err() != nil {
		return
	}
	if err = errors.Join(err, n.logs.Finish(id)); err != nil {
		n.log.Warn("cannot clean up after an application", "application", id, "error", err)
	}
}

// archive outlasts a short outage of the storage. After a longer one, the logs stay on the node alone.
func (n *node) archive(ctx context.Context, id string) (err error) {
	if n.config.LogArchive == "" {
		return nil
	}
	for pause := time.Second; ; pause *= 2 {
		if err = n.logs.Archive(ctx, id, n.config.LogArchive, n.info.GetId()); err == nil {
			return nil
		} else if pause > 30*time.Second {
			n.metrics.archiveFailures.Inc()
			return err
		}
		if sleep.For(ctx, pause) != nil {
			return err
		}
	}
}

func (n *node) sweep() {
	keptBytes, err := n.logs.Sweep(time.Now(), func(id string) bool { return n.containers.Ended(id) != nil })
	n.metrics.logBytes.Set(float64(keptBytes))
	if n.containers.Load().Containers == 0 {
		err = errors.Join(err, n.store.removeGroups(n.group))
		debug.FreeOSMemory() // An idle node leaves the memory to others.
	}
	if err != nil {
		n.log.Warn("cannot sweep the node", "error", err)
	}
}

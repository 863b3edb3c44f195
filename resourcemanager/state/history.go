package state

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// The history of ended applications drops its oldest when it passes either bound.
const (
	MaxHistory      = 10_000
	maxHistoryBytes = 64 * units.MiB
)

// Roughly what an entry takes in memory.
const (
	completionBytes = 200
	visitBytes      = 16
)

// Usage returns what an application has used up to the given time.
func (a *Application) Usage(nowMs int64) *api.Usage {
	seconds := float64(max(0, nowMs-a.UsageMs)) / 1000
	// The outer conversions forbid fused multiply-adds, which round differently on some processors.
	return addUsage(a.Status.Usage, &api.Usage{
		CoreSeconds:      float64(seconds * float64(a.Allocated.GetCores())),
		MemoryMibSeconds: float64(seconds * float64(a.Allocated.GetMemoryBytes()) / units.MiB),
	})
}

func addUsage(a, b *api.Usage) *api.Usage {
	return &api.Usage{
		CoreSeconds:      a.GetCoreSeconds() + b.GetCoreSeconds(),
		MemoryMibSeconds: a.GetMemoryMibSeconds() + b.GetMemoryMibSeconds(),
	}
}

// accrue brings an application's usage up to date before its allocation changes.
func (c *Cluster) accrue(app *Application) {
	if app.UsageMs != c.nowMs {
		app.Status.Usage, app.UsageMs = app.Usage(c.nowMs), c.nowMs
	}
}

// Accounts returns the usage of each user in each queue up to the given time, in order of user and queue.
func (c *Cluster) Accounts(nowMs int64) []*api.AccountUsage {
	totals := maps.Collect(c.accounts.Scan)
	for _, app := range c.Applications() {
		if !app.Retired() {
			key := pair(app.User, app.Queue)
			totals[key] = app.addedTo(totals[key], nowMs)
		}
	}
	accounts := make([]*api.AccountUsage, 0, len(totals))
	for _, key := range slices.Sorted(maps.Keys(totals)) {
		accounts = append(accounts, totals[key])
	}
	return accounts
}

func (a *Application) addedTo(account *api.AccountUsage, nowMs int64) *api.AccountUsage {
	return &api.AccountUsage{User: a.User, Queue: a.Queue, Usage: addUsage(account.GetUsage(), a.Usage(nowMs))}
}

// Retired reports whether the application has ended and holds no room.
func (a *Application) Retired() bool { return a.Ended() && a.LiveContainers == 0 }

// retireIfDone moves an application that has ended and holds nothing into the history.
func (c *Cluster) retireIfDone(app *Application) {
	if !app.Retired() {
		return
	}
	account, _ := c.accounts.Get(pair(app.User, app.Queue))
	c.accounts.Set(pair(app.User, app.Queue), app.addedTo(account, c.nowMs))

	last, _, _ := c.history.Max()
	c.remember(NewKey(last.App()+1, app.App), c.weigh(app))
	for c.history.Len() > MaxHistory || c.historyBytes > maxHistoryBytes && c.history.Len() > 1 {
		oldest, bytes, _ := c.history.PopMin()
		c.historyBytes -= bytes
		c.forget(oldest.Number())
	}
}

func (c *Cluster) remember(place Key, bytes int64) {
	c.history.Set(place, bytes)
	c.historyBytes += bytes
}

func (c *Cluster) weigh(app *Application) int64 {
	bytes := proto.Size(app.record())
	for _, completion := range c.Completions(app.App, 0) {
		bytes += completionBytes + len(completion.Exit.GetDiagnostics())
	}
	for range c.Visited(app.App) {
		bytes += visitBytes
	}
	return int64(bytes)
}

func (c *Cluster) forget(number uint32) {
	app, _ := c.applications.Delete(number)
	c.requests.Delete(pair(app.User, app.RequestId))
	deleteWithin(&c.completions, number)
	deleteWithin(&c.visits, number)
}

// ArtifactsInUse returns the hashes that unfinished applications may yet launch, and
// the event logs and manifests that those in the history may yet be asked for.
func (c *Cluster) ArtifactsInUse() map[string]bool {
	used := map[string]bool{}
	for _, app := range c.Applications() {
		if !app.Ended() {
			for _, hash := range api.Artifacts(app.Spec.GetMaster(), app.Spec.GetExecutors().GetTemplate(), app.Executors.GetTemplate()) {
				used[hash] = true
			}
		}
		if app.Outcome.GetStatus() != api.FinalStatus_FINAL_STATUS_SUCCEEDED {
			used[app.Spec.GetManifestSha256()] = true
		}
		used[app.Outcome.GetEventLogSha256()] = true
	}
	delete(used, "")
	return used
}

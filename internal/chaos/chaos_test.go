//go:build chaos && linux

package chaos

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestChaos(t *testing.T) {
	t.Log("-seed", *seed)
	c := newCluster(t)
	began := time.Now()
	sentinel := c.postSentinel(*duration + 30*time.Minute)
	var sparkJob func(*rand.Rand) job
	if *spark {
		sparkJob = c.sparkJobs()
	}
	h := &history{began: time.Now(), calls: map[string][]porcupine.Operation{}}

	ctx, cancel := context.WithTimeout(t.Context(), *duration)
	defer cancel()
	var actors sync.WaitGroup
	for i, act := range []func(*rand.Rand){
		func(r *rand.Rand) {
			(&nemesis{c, r}).torment(ctx, "manager", managerFaults, func() *machine {
				return pick(r, []*machine{c.leader(), pick(r, c.managers)})
			}, c.awaitManagers)
		},
		func(r *rand.Rand) {
			(&nemesis{c, r}).torment(ctx, "node", nodeFaults, func() *machine { return pick(r, c.nodes) }, func() {})
		},
		func(r *rand.Rand) { c.work(ctx, r, c.datasetJob) },
		func(r *rand.Rand) { c.work(ctx, r, c.datasetJob) },
		func(r *rand.Rand) { c.work(ctx, r, c.arrayJob) },
		func(r *rand.Rand) { h.submitAndKill(ctx, c.connect(), r) },
		func(r *rand.Rand) { h.submitAndKill(ctx, c.connect(), r) },
		func(r *rand.Rand) { h.watch(ctx, c.connect(), r) },
		func(r *rand.Rand) { h.watch(ctx, c.connect(), r) },
		func(r *rand.Rand) {
			if *spark {
				c.work(ctx, r, sparkJob)
			}
		},
	} {
		actors.Go(func() { act(rand.New(rand.NewPCG(*seed, uint64(i)))) })
	}
	actors.Wait()

	defer c.logCounts()
	c.awaitNodes()
	h.check(c)
	c.relieve(sentinel, began)
	c.awaitEmpty()
	for _, m := range c.machines() {
		if log, _ := os.ReadFile(m.logPath()); strings.Contains(string(log), "\ngoroutine ") {
			t.Errorf("%s has panicked", m.name)
		}
	}
	if c.counts["dataset jobs that gave the right answer"] == 0 || c.counts["arrays that gave the right answer"] == 0 ||
		*spark && c.counts["Spark jobs that gave the right answer"] == 0 {
		t.Error("a cluster that finishes nothing proves nothing")
	}
}

// postSentinel starts a master on the steady node, and returns its report.
func (c *cluster) postSentinel(lifetime time.Duration) (app *api.Application) {
	response, err := c.admin.Submit(c.t.Context(), &api.ApplicationSpec{
		Name: "sentinel", MasterLabels: []string{"steady"}, LifetimeMs: lifetime.Milliseconds(),
		Master: &api.ContainerTemplate{Size: api.NewResources(1, 256<<20), Launch: &api.LaunchSpec{Argv: []string{program("sentinel")}}},
	})
	c.must(err)
	c.await("the sentinel", func(ctx context.Context) error {
		app, err = c.admin.StatusWithContainers(ctx, response.ApplicationId)
		if err == nil && (app.State != api.ApplicationState_APPLICATION_STATE_RUNNING || app.Containers[0].Pid == 0) {
			err = fmt.Errorf("it is %v", app)
		}
		return err
	})
	return app
}

// relieve checks that the sentinel is still its first process, kills it, and checks its bill.
func (c *cluster) relieve(before *api.Application, began time.Time) {
	after, err := c.admin.Kill(c.t.Context(), before.Id)
	c.must(err)
	if len(after.Attempts) != 1 || !strings.HasPrefix(after.Diagnostics, "killed by") {
		c.t.Errorf("failovers and restarts of its node manager disturbed the sentinel: %v", after)
	}
	if billed, lived := after.Usage.GetCoreSeconds(), time.Since(began).Seconds(); math.Abs(billed-lived) > 600 || math.Abs(float64(after.FinishedMs-time.Now().UnixMilli())) > 600_000 {
		c.t.Errorf("the sentinel had a core for %.0f s, and a wrong clock shows in its record: %v", lived, after)
	}
}

// awaitEmpty waits until no application holds room, and no node has a process or a file of one.
func (c *cluster) awaitEmpty() {
	c.await("the cluster to be empty", func(ctx context.Context) error {
		apps, err := c.admin.List(ctx, nil)
		for _, app := range apps {
			if !app.State.Ended() || app.LiveContainers > 0 {
				return fmt.Errorf("left over: %v", app)
			}
		}
		for _, m := range c.machines() {
			for _, pid := range m.processes() {
				if line := commandLine(pid); !strings.Contains(line, "bobbin-supervisor") { // Idle ones are kept in a pool.
					return fmt.Errorf("an orphan on %s: %s", m.name, line)
				}
			}
			for _, pattern := range []string{"*/container_*", "*/*/container_*", "*/*/*/*.data", "*/*/*/*/*.data"} {
				paths, _ := filepath.Glob(filepath.Join(m.dir(), pattern))
				for _, path := range paths {
					if !strings.Contains(path, "/logs/") {
						return fmt.Errorf("left over: %s", path)
					}
				}
			}
		}
		return err
	})
}

package main

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/cmd/bench/internal/load"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

var _ = register(row{
	name:      "capacity",
	about:     "managers' peak memory with a large cluster running, and the wait for one grant until a snapshot is done (nodes=10000 containers=500000 masters=500)",
	measure:   measureCapacity,
	onRequest: true,
})

const capacityPatience = 5 * time.Minute

func measureCapacity(r *run) error {
	const queues = 100
	nodes, masters := r.size("nodes", 10_000), r.size("masters", 500)
	each := max(r.size("containers", 500_000)/masters, 1)
	room := api.NewResources(1, units.GiB).Times(int64(each*masters/nodes + 16))
	c, simulator, err := r.loadedCluster(nodes, queues, func(int) *api.Resources { return room })
	if err != nil {
		return err
	}
	began := time.Now()
	await := func(done func() bool) error {
		for !done() {
			if time.Since(began) > capacityPatience {
				return errors.New("timed out")
			}
			if err := simulator.Sleep(100 * time.Millisecond); err != nil {
				return err
			}
		}
		return nil
	}
	for i := range masters {
		if err := simulator.AddMaster(load.Job{Queue: queueName(i % queues), Size: api.NewResources(1, units.GiB), Containers: each}); err != nil {
			return err
		}
	}
	if err := await(func() bool { return simulator.Granted.Load() >= int64(each*masters) }); err != nil {
		return err
	}
	r.report("capacity.fill", time.Since(began).Seconds(), "s")
	// The nodes are still reporting their starts, which is not the wait to be measured.
	if err := simulator.Sleep(5 * time.Second); err != nil {
		return err
	}

	// One master runs one container after another, which also fills the log until a snapshot is due.
	var mu sync.Mutex
	var waits []float64
	err = simulator.AddMaster(load.Job{Queue: queueName(0), Size: api.NewResources(1, units.GiB), Containers: 1, Brief: true, OnGrant: func(wait time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		waits = append(waits, wait.Seconds()*1000)
	}})
	if err != nil {
		return err
	}
	managers, err := c.managers()
	if err != nil {
		return err
	}
	probing := time.Now()
	if err := await(func() bool { return hasSnapshotSince(c.DaemonDir(managers[0].Name), probing) }); err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	if len(waits) == 0 {
		return errors.New("nothing was granted during the snapshot")
	}
	r.report("capacity.grant_wait.median", median(waits), "ms")
	r.report("capacity.grant_wait.longest", slices.Max(waits), "ms")
	return c.reportMemory("capacity.peak_rss", residentPeak)
}

// hasSnapshotSince looks for the description that raft writes beside a finished snapshot.
func hasSnapshotSince(dir string, since time.Time) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "meta.json" && !strings.HasSuffix(filepath.Dir(path), ".tmp") {
			info, err := entry.Info()
			found = found || err == nil && info.ModTime().After(since)
		}
		return nil
	})
	return found
}

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

var _ = register(row{
	name:    "placements",
	about:   "the scheduler alone fills a cluster, then keeps it full as containers end (nodes=5000 queues=100 applications=1000 batch=100)",
	measure: measurePlacements,
	// YuniKorn has no package, so its figure must come through --peer.
	ratios: []ratio{{"placements.fill", "yunikorn.placements", 25}, {"placements.full_cluster", "yunikorn.placements", 25}},
})

// queueFile makes a tree of leaves, ten to a team, with different weights, orders and maximums.
func queueFile(leaves int) string {
	var text strings.Builder
	text.WriteString("queues:\n")
	for i := range leaves {
		if i%10 == 0 {
			fmt.Fprintf(&text, "  team%d:\n    queues:\n", i/10)
		}
		fmt.Fprintf(&text, "      %s: {weight: %d, maximum: %d%%, order: %s}\n", queueName(i), 1+i%3, 100-i%2*50, []string{"fifo", "fair"}[i/2%2])
	}
	return text.String()
}

func queueName(i int) string { return fmt.Sprint("q", i) }

// mixedSize returns one of 24 sizes, from 1 core and 512 MiB to 8 cores and 32 GiB, the small ones more often.
func mixedSize(random *rand.Rand) *api.Resources {
	cores := []int64{1, 1, 1, 2, 2, 4, 4, 8}[random.IntN(8)]
	return api.NewResources(cores, cores*[]int64{1, 2, 3, 4, 6, 8}[random.IntN(6)]*512*units.MiB)
}

// mixedNode returns one of four kinds of machine.
func mixedNode(i int) *api.Resources {
	return api.NewResources(32<<(i%2), 64*units.GiB<<(i%2+i/2%2))
}

func measurePlacements(r *run) error {
	nodes, queues, batch := r.size("nodes", 5000), r.size("queues", 100), r.size("batch", 100)
	config, err := scheduler.ParseConfig([]byte(queueFile(queues)))
	if err != nil {
		return err
	}
	s, random := scheduler.New(config), rand.New(rand.NewPCG(1, 2))
	for i := range nodes {
		s.SetNode(scheduler.Node{ID: fmt.Sprint("node", i), Host: fmt.Sprint("host", i), Rack: fmt.Sprint("rack", i/40), Capacity: mixedNode(i)})
	}

	began := time.Now()
	for i := range r.size("applications", 1000) {
		app := scheduler.Application{ID: scheduler.AppID(i), User: fmt.Sprint("user", i%37), Queue: queueName(i % queues)}
		if app.Queue, err = s.Admit(app); err != nil {
			return err
		}
		s.AddApplication(app)
		if err := s.SetAsks(app.ID, []scheduler.Ask{{Count: scheduler.MaxAskCount, Size: mixedSize(random)}}); err != nil {
			return err
		}
	}
	var running []scheduler.ContainerID
	var longest time.Duration
	schedule := func() (placed int) {
		for now := time.Now(); ; now = time.Now() {
			round := s.Schedule(now, 2048)
			longest = max(longest, time.Since(now))
			for _, p := range round.Placements {
				running = append(running, p.ID)
			}
			if placed += len(round.Placements); !round.Wake.Equal(now) {
				return placed
			}
		}
	}
	r.report("placements.fill", float64(schedule())/time.Since(began).Seconds(), "/s")
	if len(running) < batch {
		return errors.New("the cluster holds fewer containers than one batch")
	}

	placed := 0
	for began = time.Now(); time.Since(began) < 3*time.Second; placed += schedule() {
		for range min(batch, len(running)) {
			at, last := random.IntN(len(running)), len(running)-1
			s.Release(running[at])
			running[at], running = running[last], running[:last]
		}
	}
	r.report("placements.full_cluster", float64(placed)/time.Since(began).Seconds(), "/s")
	r.report("placements.full_cluster_used", 100*s.Queues()[0].UsedShare, "%")
	r.report("placements.longest_round", longest.Seconds()*1000, "ms")
	return nil
}

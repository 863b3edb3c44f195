package scheduler

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// BenchmarkChurn times the worst case for an event-driven scheduler: a full cluster of 5,000 nodes
// in which one container ends and a round follows, under demand of awkward kinds.
func BenchmarkChurn(b *testing.B) {
	small := api.NewResources(1, 1<<30)
	var flat strings.Builder
	for i := range maxQueues {
		fmt.Fprintf(&flat, "q%d: , ", i)
	}
	for _, load := range []struct {
		name, queues string
		apps         int
		demand       func(i int, a *Application, k *Ask)
	}{
		{"plain", "", 100, func(int, *Application, *Ask) {}},
		{"pack", "placement: pack", 100, func(i int, _ *Application, k *Ask) { k.Size = api.NewResources(int64(1+i%4), int64(1+i%7)<<30) }},
		{"applications", "order: fair", 10_000, func(int, *Application, *Ask) {}},
		{"masters", "master-share: 1%", 10_000, func(_ int, a *Application, _ *Ask) { a.Master = small }},
		{"users", "user-minimum: 1%", 2000, func(i int, a *Application, _ *Ask) { a.User = fmt.Sprint(i) }},
		{"queues", "queues: {" + flat.String() + "}", 2000, func(i int, a *Application, _ *Ask) { a.Queue = fmt.Sprint("q", i%maxQueues) }},
		{"capped", "queues: {default: {maximum: 50%}}", 10_000, func(int, *Application, *Ask) {}},
		{"sizes", "order: fair", 2000, func(i int, _ *Application, k *Ask) { k.Size = api.NewResources(int64(1+i%5), int64(512+3*i)<<20) }},
		{"racks", "order: fair", 1000, func(i int, _ *Application, k *Ask) { k.Racks, k.Strict = []string{fmt.Sprint(i % 125)}, i%2 == 0 }},
		{"nodes", "order: fair", 1000, func(i int, _ *Application, k *Ask) { k.Nodes = []string{fmt.Sprint(i * 5)} }},
		{"gangs", "", 1000, func(i int, _ *Application, k *Ask) {
			if k.Gang = i > 0; k.Gang {
				k.Count = 500
			}
		}},
		{"unplaceable", "", 1000, func(i int, _ *Application, k *Ask) {
			if k.Strict = i < 999; k.Strict {
				k.Racks = []string{"gone"}
			}
		}},
	} {
		b.Run(load.name, func(b *testing.B) {
			s, now := New(must(ParseConfig([]byte(load.queues)))), epoch
			for i := range 5000 {
				s.SetNode(Node{ID: fmt.Sprint(i), Host: fmt.Sprint(i), Rack: fmt.Sprint(i / 40), Capacity: api.NewResources(16, 64<<30)})
			}
			asks := make([]Ask, load.apps)
			for i := range asks {
				a := Application{ID: AppID(i), Queue: DefaultQueue}
				asks[i] = Ask{Count: MaxAskCount, Size: small}
				load.demand(i, &a, &asks[i])
				s.AddApplication(a)
				if s.AskMaster(a.ID); a.Master == nil {
					must(0, s.SetAsks(a.ID, asks[i:i+1]))
				}
			}
			var running []ContainerID
			schedule := func() {
				for again := true; again; {
					r := s.Schedule(now, 2048)
					for _, p := range r.Placements {
						if p.Master {
							must(0, s.SetAsks(p.ID.App, []Ask{asks[p.ID.App]}))
						} else {
							running = append(running, p.ID)
						}
					}
					again = len(r.Placements) == 2048
				}
			}
			began := time.Now()
			schedule()
			schedule()
			fill := float64(len(running)) / time.Since(began).Seconds()
			random := rand.New(rand.NewPCG(1, 2))
			for b.Loop() {
				now = now.Add(100 * time.Microsecond)
				at := random.IntN(len(running))
				s.Release(running[at])
				running[at], running = running[len(running)-1], running[:len(running)-1]
				schedule()
			}
			b.ReportMetric(fill, "fills/s")
		})
	}
}

// BenchmarkFailover rebuilds a large cluster, and then has one queue claim its half back.
func BenchmarkFailover(b *testing.B) {
	size := api.NewResources(1, 1<<30)
	var s *Scheduler
	b.Run("rebuild", func(b *testing.B) {
		nodes := make([]Node, 10_000)
		for i := range nodes {
			nodes[i] = Node{ID: fmt.Sprint(i), Host: fmt.Sprint(i), Capacity: size.Times(50), Closed: true}
		}
		for b.Loop() {
			s = New(must(ParseConfig([]byte("queues: {a: , b: }"))))
			for _, n := range nodes {
				s.SetNode(n)
			}
			for i := range 500_000 {
				id := ContainerID{AppID(i / 1000), uint64(i)}
				s.AddApplication(Application{ID: id.App, Queue: "a"})
				s.Recover(Placement{ID: id, Node: nodes[i%len(nodes)].ID, Size: size})
			}
			for _, n := range nodes {
				n.Closed = false
				s.SetNode(n)
			}
		}
	})
	if s == nil {
		return
	}
	b.Run("preempt", func(b *testing.B) {
		s.AddApplication(Application{ID: 1000, Queue: "b"})
		now := epoch
		for b.Loop() {
			must(0, s.SetAsks(1000, []Ask{{Count: MaxAskCount, Size: size}}))
			s.Schedule(now, 2048)
			now = now.Add(checkInterval)
			b.ReportMetric(float64(len(s.Schedule(now, 2048).Notices)), "notices")
			must(0, s.SetAsks(1000, nil))
		}
	})
}

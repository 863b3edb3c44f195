package leader_test

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

const (
	largeNodes        = 10_000
	largeApplications = 100
	largeContainers   = 500_000
)

// largeWorld is a full cluster whose peers are too many to model one by one.
type largeWorld struct {
	*world
	ids     []string
	streams map[string]leader.StreamID // by node
	live    []*api.Grant               // oldest first
	cursors map[leader.StreamID]*api.Cursor
}

func newLargeWorld(b *testing.B) *largeWorld {
	w := &largeWorld{world: newWorld(b), streams: map[string]leader.StreamID{}, cursors: map[leader.StreamID]*api.Cursor{}}
	w.round(func() {
		for range largeApplications { // Each has the stream with its own number.
			response, err := w.leader.Submit(alice, w.request(&api.ApplicationSpec{}))
			w.must(err)
			w.ids = append(w.ids, response.ApplicationId)
			ask := &api.Ask{Total: 1 << 20, Size: cores(1)}
			_, err = w.leader.MasterConnected(auth.Principal{Role: auth.RoleAttempt, Attempt: response.AttemptCredential}, w.newStream(), &api.AllocateRequest{Asks: []*api.Ask{ask}})
			w.must(err)
		}
		_, err := w.leader.ApplyQueues(&api.ApplyQueuesRequest{Text: []byte("order: fair")})
		w.must(err)
		for i := range largeNodes {
			info := &api.NodeInfo{Id: fmt.Sprint("node", i), Capacity: cores(largeContainers / largeNodes)}
			w.streams[info.Id] = w.newStream()
			w.must(w.leader.NodeConnected(info.Id, w.streams[info.Id], &api.NodeReport{Registration: info}))
		}
	})
	for len(w.live) < largeContainers {
		w.round(func() {})
	}
	return w
}

func (w *largeWorld) round(events func()) {
	w.now = w.now.Add(time.Millisecond)
	for w.decide(events); len(w.flights) > 0; w.log = nil {
		for _, response := range w.commit().Responses {
			for _, grant := range response.Value.Grants {
				w.live = append(w.live, &api.Grant{ContainerId: grant.ContainerId, NodeId: grant.NodeId})
			}
			w.cursors[response.Stream] = response.Value.Cursor
		}
	}
}

// BenchmarkLarge times the leader and one replica, with no network, at 10,000 nodes and 500,000 containers.
func BenchmarkLarge(b *testing.B) {
	w := newLargeWorld(b)
	b.Run("complete-and-grant-100", func(b *testing.B) {
		for b.Loop() {
			w.round(func() {
				for _, grant := range w.live[:100] {
					ended := &api.ContainerStatus{ContainerId: grant.ContainerId, Exit: &api.Exit{}}
					w.leader.NodeReported(grant.NodeId, w.streams[grant.NodeId], &api.NodeReport{Containers: []*api.ContainerStatus{ended}})
				}
				w.live = w.live[100:]
				for stream, cursor := range w.cursors {
					w.leader.MasterRequested(uint32(stream), stream, &api.AllocateRequest{Cursor: cursor})
				}
			})
		}
		equal(b, "live containers", len(w.live), largeContainers)
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc>>20), "heap-MiB")
	})
	b.Run("capture-snapshot", func(b *testing.B) {
		for b.Loop() {
			w.machine.Snapshot()
		}
	})
	b.Run("write-snapshot", func(b *testing.B) {
		for b.Loop() {
			w.must(w.machine.Snapshot()(io.Discard))
		}
	})
	b.Run("load-snapshot", func(b *testing.B) {
		saved := snapshot(b, w.machine.Fork())
		for b.Loop() {
			_, err := state.Load(bytes.NewReader(saved))
			w.must(err)
		}
		b.ReportMetric(float64(len(saved)>>20), "file-MiB")
	})
	b.Run("totals", func(b *testing.B) {
		for b.Loop() {
			w.leader.Totals()
		}
	})
	b.Run("report", func(b *testing.B) {
		for b.Loop() {
			_, err := w.leader.Report(alice, &api.GetApplicationRequest{ApplicationId: w.ids[0]})
			w.must(err)
		}
	})
	b.Run("take-over", func(b *testing.B) {
		for b.Loop() {
			w.elect()
		}
	})
}

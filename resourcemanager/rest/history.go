package rest

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const (
	sampleInterval = 5 * time.Second
	samplesKept    = int(time.Hour / sampleInterval)
)

// History holds the last hour of the cluster's use, in this manager's memory. Prometheus is
// for more. The zero value is empty and ready.
type History struct {
	mu      sync.Mutex
	samples []sample
}

type sample struct {
	Time    int64    `json:"time"`
	Total   resource `json:"total"`
	Used    resource `json:"used"`
	Pending resource `json:"pending"`
}

// Record takes samples of the root queue until ctx ends. An outage leaves a gap.
func (h *History) Record(ctx context.Context, queues func(context.Context) ([]*api.QueueStatus, error)) {
	for ticks := time.Tick(sampleInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if all, err := queues(ctx); err == nil {
			h.mu.Lock()
			h.samples = append(h.samples[max(0, len(h.samples)+1-samplesKept):], newSample(all[0]))
			h.mu.Unlock()
		}
	}
}

func newSample(root *api.QueueStatus) sample {
	return sample{time.Now().UnixMilli(), newResource(root.Maximum), newResource(root.Used), newResource(root.Pending)}
}

func (s *server) history(c *gateway.Call) error {
	all, err := c.Cluster.Queues(c.Context())
	if err != nil {
		return err
	}
	s.History.mu.Lock()
	samples := append(slices.Clone(s.History.samples), newSample(all[0]))
	s.History.mu.Unlock()
	return c.Reply(http.StatusOK, wrap("samples", samples))
}

package service

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// workMeter adds up what drivers say of their tasks. Drivers come and go between two scrapes,
// and may be out of a scraper's reach, so the leader counts for them.
type workMeter struct {
	dials []dial

	mu      sync.Mutex
	counted map[string]*[]int64 // By attempt, a reading for each dial.
}

type dial struct {
	counter prometheus.Counter
	read    func(*api.Work) int64
	unit    float64
}

func newWorkMeter(registry prometheus.Registerer) *workMeter {
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: "bobbin_drivers_" + name, Help: help + ", as drivers told this manager while it led."}, labels)
	}
	tasks := counters("tasks_total", "Tasks that have ended", "outcome")
	moved := counters("bytes_total", "Data that tasks have moved", "kind")
	return &workMeter{counted: map[string]*[]int64{}, dials: []dial{
		{tasks.WithLabelValues("succeeded"), (*api.Work).GetSucceededTasks, 1},
		{tasks.WithLabelValues("failed"), (*api.Work).GetFailedTasks, 1},
		{counters("task_seconds_total", "Time that tasks have run").WithLabelValues(), (*api.Work).GetTaskMs, 0.001},
		{moved.WithLabelValues("input"), (*api.Work).GetInputBytes, 1},
		{moved.WithLabelValues("output"), (*api.Work).GetOutputBytes, 1},
		{moved.WithLabelValues("shuffle_read"), (*api.Work).GetShuffleReadBytes, 1},
		{moved.WithLabelValues("shuffle_written"), (*api.Work).GetShuffleWrittenBytes, 1},
		{moved.WithLabelValues("spilled"), (*api.Work).GetSpilledBytes, 1},
	}}
}

// follow counts an attempt's work until its stream ends. What it had done when the stream
// opened is left out, since an earlier stream or leader has counted that.
func (m *workMeter) follow(stream context.Context, attempt string, before *api.Work) {
	readings := make([]int64, len(m.dials))
	for i, d := range m.dials {
		readings[i] = max(0, d.read(before))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counted[attempt] = &readings
	context.AfterFunc(stream, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.counted[attempt] == &readings {
			delete(m.counted, attempt)
		}
	})
}

func (m *workMeter) count(attempt string, work *api.Work) {
	if work == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	readings := m.counted[attempt]
	if readings == nil {
		return
	}
	for i, d := range m.dials {
		if before, now := (*readings)[i], d.read(work); now > before {
			d.counter.Add(float64(now-before) * d.unit)
			(*readings)[i] = now
		}
	}
}

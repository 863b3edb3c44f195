package replica

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	commitSeconds prometheus.Histogram
	terms         prometheus.Counter
}

func newMetrics() *metrics {
	return &metrics{
		commitSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "bobbin_raft_commit_duration_seconds",
			Help:    "Time from proposing a command until a quorum has it and the leader has applied it.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 2, 14),
		}),
		terms: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "bobbin_raft_leaderships_total",
			Help: "Times that this manager has begun to lead.",
		}),
	}
}

func (m *metrics) register(registry prometheus.Registerer, r *Replica) {
	gauge := func(name, help string, value func() float64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "bobbin_raft_" + name, Help: help}, value))
	}
	registry.MustRegister(m.commitSeconds, m.terms)
	gauge("leader", "1 on the manager that leads, else 0.", func() float64 { return oneIf(r.raft.State() == raft.Leader && !r.yielding()) })
	gauge("has_leader", "1 if this manager knows of a leader, else 0.", func() float64 {
		_, known := r.Leader()
		return oneIf(known)
	})
	gauge("term", "The present election term.", func() float64 { return float64(r.raft.CurrentTerm()) })
	gauge("applied_index", "The index of the last command applied here.", func() float64 { return float64(r.Applied()) })
	gauge("voters", "Managers that count for a quorum.", func() float64 { return float64(len(r.Voters())) })
	gauge("disk_stalled", "1 while a write to the log hangs, else 0.", func() float64 { return oneIf(r.store.stalled()) })
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// repeatAfter thins out raft's complaints, which come many times a second while a member is down.
const repeatAfter = 30 * time.Second

// routine is what raft warns of whenever a member joins, catches up or stops.
var routine = []string{
	"appendEntries rejected, sending older logs", "failed to get previous log", "failed to decode incoming command",
}

// raftLogger sends raft's warnings and errors to log.
func raftLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&logSink{log: log, last: map[string]time.Time{}})
	return logger
}

type logSink struct {
	log *slog.Logger

	mu   sync.Mutex
	last map[string]time.Time // By message; raft's are a fixed set.
}

func (s *logSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if level < hclog.Warn || !s.due(message) {
		return
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		texts[i] = fmt.Sprint(arg)
	}
	severity := slog.LevelWarn
	if slices.Contains(routine, message) {
		severity = slog.LevelDebug
	}
	s.log.With(texts...).Log(context.Background(), severity, "raft: "+message)
}

func (s *logSink) due(message string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.last[message]) < repeatAfter {
		return false
	}
	s.last[message] = time.Now()
	return true
}

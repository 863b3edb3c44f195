package nodemanager

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bobbin-cluster/bobbin/internal/httpd"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const metricPrefix = "bobbin_nodemanager_"

// metrics holds the figures that the node updates. The rest are read when they are asked for.
type metrics struct {
	registry                     *prometheus.Registry
	launches                     prometheus.Histogram
	exits                        *prometheus.CounterVec
	archiveFailures              prometheus.Counter
	badDisks, draining, logBytes prometheus.Gauge
}

func newMetrics(n *node) *metrics {
	registry := httpd.NewRegistry()
	with := promauto.With(prometheus.WrapRegistererWithPrefix(metricPrefix, registry))
	gauge := func(name, help string, read func() int64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	counter := func(name, help string, read func() int64) {
		with.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge("containers", "Containers that have not ended.", func() int64 { return int64(n.containers.Load().Containers) })
	gauge("capacity_cores", "Cores that the node offers.", func() int64 { return n.info.GetCapacity().GetCores() })
	gauge("capacity_memory_bytes", "Memory that the node offers.", func() int64 { return n.info.GetCapacity().GetMemoryBytes() })
	gauge("allocated_cores", "Cores that its containers were granted.", func() int64 { return n.containers.Load().Allocated.GetCores() })
	gauge("allocated_memory_bytes", "Memory that its containers were granted.", func() int64 { return n.containers.Load().Allocated.GetMemoryBytes() })
	gauge("used_memory_bytes", "Memory that its containers use.", func() int64 { return n.containers.Load().UsedMemoryBytes })
	gauge("healthy", "1 if the disks and the health script are well.", func() int64 { return int64(indicator(*n.problem.Load() == "")) })
	gauge("cache_bytes", "Size of the fetched files.", func() int64 { return n.files.Stats().Bytes })
	counter("cache_hits_total", "Files that a container found fetched, or being fetched.", func() int64 { return n.files.Stats().Hits })
	counter("cache_fetches_total", "Files that had to be fetched.", func() int64 { return n.files.Stats().Fetches })

	m := &metrics{
		registry: registry,
		launches: with.NewHistogram(prometheus.HistogramOpts{
			Name: "launch_seconds", Help: "Time from a container's admission to its program running.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
		exits:           with.NewCounterVec(prometheus.CounterOpts{Name: "exits_total", Help: "Containers that have ended, by cause."}, []string{"cause"}),
		archiveFailures: with.NewCounter(prometheus.CounterOpts{Name: "log_archive_failures_total", Help: "Applications whose logs could not be gathered."}),
		badDisks:        with.NewGauge(prometheus.GaugeOpts{Name: "bad_disks", Help: "Work disks that are full or cannot be written."}),
		draining:        with.NewGauge(prometheus.GaugeOpts{Name: "draining", Help: "1 if the node is being drained."}),
		logBytes:        with.NewGauge(prometheus.GaugeOpts{Name: "log_bytes", Help: "Size of the containers' logs at the last sweep."}),
	}
	for cause := range api.ExitCause_name {
		m.exits.WithLabelValues(causeLabel(api.ExitCause(cause)))
	}
	return m
}

func causeLabel(cause api.ExitCause) string {
	return strings.ToLower(strings.TrimPrefix(cause.String(), "EXIT_CAUSE_"))
}

func indicator(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

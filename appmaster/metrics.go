package appmaster

import (
	"fmt"
	"net"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/internal/httpd"
)

type metrics struct {
	all []prometheus.Collector
	// work is the part that the cluster hears of.
	work cm.Work

	turnSeconds           prometheus.Histogram
	taskSeconds           prometheus.Counter
	tasks                 map[string]prometheus.Counter
	jobs, stages          *prometheus.CounterVec
	activeJobs, executors prometheus.Gauge

	input, output, shuffleRead, shuffleWrite, spill prometheus.Counter
}

func newMetrics() *metrics {
	m := &metrics{tasks: map[string]prometheus.Counter{}}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "bobbin_driver_" + name, Help: help}, labels)
		m.all = append(m.all, vec)
		return vec
	}
	gauge := func(name, help string) prometheus.Gauge {
		g := prometheus.NewGauge(prometheus.GaugeOpts{Name: "bobbin_driver_" + name, Help: help})
		m.all = append(m.all, g)
		return g
	}
	m.turnSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "bobbin_driver_event_loop_seconds", Help: "Time that the event loop spent on one event.",
		Buckets: prometheus.ExponentialBuckets(1e-5, 10, 6),
	})
	m.all = append(m.all, m.turnSeconds)
	m.activeJobs, m.executors = gauge("active_jobs", "Jobs that have not ended."), gauge("executors", "Registered executors.")
	m.jobs = counters("jobs_total", "Jobs that have ended.", "outcome")
	m.stages = counters("stage_attempts_total", "Stage attempts that have ended.", "outcome")
	m.taskSeconds = counters("task_seconds_total", "Time that tasks have run.").WithLabelValues()
	tasks := counters("tasks_total", "Tasks that have ended.", "outcome")
	for kind := range protocol.Report_EXECUTOR_LOST + 1 {
		if kind != protocol.Report_RETURNED {
			m.tasks[kind.String()] = tasks.WithLabelValues(strings.ToLower(kind.String()))
		}
	}
	moved := counters("bytes_total", "Data that tasks have moved.", "kind").WithLabelValues
	m.input, m.output, m.spill = moved("input"), moved("output"), moved("spilled")
	m.shuffleRead, m.shuffleWrite = moved("shuffle_read"), moved("shuffle_written")
	return m
}

func (m *metrics) observe(event events.Event) {
	outcome := "succeeded"
	if event.Error != "" {
		outcome = "failed"
	}
	switch event.Type {
	case events.TaskEnded:
		m.tally(event.Task)
		m.tasks[event.Task.Outcome].Inc()
		m.taskSeconds.Add(event.Task.RunTime.Seconds())
		if moved := event.Task.Bytes; moved != (events.Bytes{}) {
			m.input.Add(float64(moved.Input))
			m.output.Add(float64(moved.Output))
			m.shuffleRead.Add(float64(moved.ShuffleRead))
			m.shuffleWrite.Add(float64(moved.ShuffleWrite))
			m.spill.Add(float64(moved.Spill))
		}
	case events.StageEnded:
		m.stages.WithLabelValues(outcome).Inc()
	case events.JobStarted:
		m.activeJobs.Inc()
	case events.JobEnded:
		m.activeJobs.Dec()
		m.jobs.WithLabelValues(outcome).Inc()
	case events.ExecutorAdded:
		m.executors.Inc()
	case events.ExecutorRemoved:
		m.executors.Dec()
	default:
	}
}

func (m *metrics) tally(task *events.Task) {
	switch task.Outcome {
	case protocol.Report_SUCCEEDED.String():
		m.work.SucceededTasks++
	case protocol.Report_KILLED.String(), protocol.Report_COMMIT_DENIED.String():
	default:
		m.work.FailedTasks++
	}
	m.work.TaskTime += task.RunTime
	m.work.InputBytes += task.Bytes.Input
	m.work.OutputBytes += task.Bytes.Output
	m.work.ShuffleReadBytes += task.Bytes.ShuffleRead
	m.work.ShuffleWrittenBytes += task.Bytes.ShuffleWrite
	m.work.SpilledBytes += task.Bytes.Spill
}

func (d *driver) serveMetrics() error {
	address := d.config.Driver.MetricsAddress
	if address == "" {
		return nil
	}
	// A driver has no certificate from the cluster, so off loopback it signs its own.
	identity, err := apptls.NewIdentity(apptls.NewSecret())
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("driver.metrics-address: %w", err)
	}
	registry := httpd.NewRegistry()
	registry.MustRegister(d.metrics.all...)
	server := httpd.Serve(listener, httpd.NewRouter(registry, d.ctx.Err), identity.OpenConfig(), d.log)
	d.cleanUps = append(d.cleanUps, server.Close)
	d.log.Info("serving metrics", "url", fmt.Sprintf("%s://%s/metrics", server.Scheme, server.Address))
	return nil
}

package service

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// maxSeats bounds the drivers that are scrape targets at one time, and so their series.
const maxSeats = 1000

// drivers turns what drivers report into metrics. They come and go between two scrapes, and may
// be out of a scraper's reach, so the leader answers for them.
type drivers struct {
	total workCounters

	mu        sync.Mutex
	byAttempt map[string]*driver
	seats     []*seat
}

type driver struct {
	application uint32
	counted     []int64 // a reading for each of workDials
	seat        *seat   // nil until it reports work, and while none is free
}

// A seat is a scrape target that one driver after another takes, so that labels stay few however
// many applications run. Its counters carry on, since Prometheus could miss a reset.
type seat struct {
	name                 string
	registry             *prometheus.Registry
	work                 workCounters
	application          prometheus.Gauge
	running, outstanding prometheus.Gauge
	taken                bool
}

func newDrivers(registry prometheus.Registerer) *drivers {
	return &drivers{total: newWorkCounters(registry, "bobbin_drivers_"), byAttempt: map[string]*driver{}}
}

func newSeat(number int) *seat {
	registry := prometheus.NewRegistry()
	gauge := func(name, help string) prometheus.Gauge {
		return promauto.With(registry).NewGauge(prometheus.GaugeOpts{Name: "bobbin_driver_" + name, Help: help})
	}
	return &seat{
		name: "driver-" + strconv.Itoa(number), registry: registry, work: newWorkCounters(registry, "bobbin_driver_"),
		application: gauge("application", "The number that ends the id of the driver's application, or 0 once it has gone."),
		running:     gauge("running_tasks", "Tasks that are running."),
		outstanding: gauge("outstanding_tasks", "Tasks of its latest stages that are not done."),
	}
}

func (s *seat) show(application uint32, stages []*api.ProgressItem) {
	var running, outstanding float64
	for _, stage := range stages {
		running += float64(stage.GetRunning())
		outstanding += float64(stage.GetTotal() - stage.GetDone())
	}
	s.application.Set(float64(application))
	s.running.Set(running)
	s.outstanding.Set(outstanding)
}

// follow counts an attempt's work until its stream ends. What it had done when the stream
// opened is left out, since an earlier stream or leader has counted that.
func (ds *drivers) follow(stream context.Context, attempt string, before *api.Progress) {
	id, _ := api.ParseAttemptID(attempt) // The leader has accepted it.
	d := &driver{application: id.Application.Number}
	for _, dial := range workDials {
		d.counted = append(d.counted, max(0, dial.read(before.GetWork())))
	}
	ds.mu.Lock()
	ds.byAttempt[attempt] = d
	ds.mu.Unlock()
	ds.count(attempt, before)
	context.AfterFunc(stream, func() {
		ds.mu.Lock()
		defer ds.mu.Unlock()
		if ds.byAttempt[attempt] == d {
			delete(ds.byAttempt, attempt)
		}
		if d.seat != nil {
			d.seat.show(0, nil)
			d.seat.taken = false
		}
	})
}

func (ds *drivers) count(attempt string, progress *api.Progress) {
	if progress.GetWork() == nil {
		return
	}
	ds.mu.Lock()
	defer ds.mu.Unlock()
	d := ds.byAttempt[attempt]
	if d == nil {
		return
	}
	if d.seat == nil {
		d.seat = ds.takeSeat()
	}
	if d.seat != nil {
		d.seat.show(d.application, progress.GetItems())
	}
	for i, dial := range workDials {
		if now := dial.read(progress.GetWork()); now > d.counted[i] {
			rise := float64(now-d.counted[i]) * dial.unit
			d.counted[i] = now
			ds.total[i].Add(rise)
			if d.seat != nil {
				d.seat.work[i].Add(rise)
			}
		}
	}
}

// takeSeat returns the first free seat, or nil.
func (ds *drivers) takeSeat() *seat {
	i := slices.IndexFunc(ds.seats, func(s *seat) bool { return !s.taken })
	if i < 0 {
		if i = len(ds.seats); i == maxSeats {
			return nil
		}
		ds.seats = append(ds.seats, newSeat(i+1))
	}
	ds.seats[i].taken = true
	return ds.seats[i]
}

// workCounters has a counter for each of workDials.
type workCounters []prometheus.Counter

var workDials = []struct {
	name, help string
	labels     prometheus.Labels
	read       func(*api.Work) int64
	unit       float64
}{
	{"tasks_total", tasksHelp, prometheus.Labels{"outcome": "succeeded"}, (*api.Work).GetSucceededTasks, 1},
	{"tasks_total", tasksHelp, prometheus.Labels{"outcome": "failed"}, (*api.Work).GetFailedTasks, 1},
	{"task_seconds_total", "Time that tasks have run.", nil, (*api.Work).GetTaskMs, 0.001},
	{"bytes_total", bytesHelp, prometheus.Labels{"kind": "input"}, (*api.Work).GetInputBytes, 1},
	{"bytes_total", bytesHelp, prometheus.Labels{"kind": "output"}, (*api.Work).GetOutputBytes, 1},
	{"bytes_total", bytesHelp, prometheus.Labels{"kind": "shuffle_read"}, (*api.Work).GetShuffleReadBytes, 1},
	{"bytes_total", bytesHelp, prometheus.Labels{"kind": "shuffle_written"}, (*api.Work).GetShuffleWrittenBytes, 1},
	{"bytes_total", bytesHelp, prometheus.Labels{"kind": "spilled"}, (*api.Work).GetSpilledBytes, 1},
}

const tasksHelp, bytesHelp = "Tasks that have ended.", "Data that tasks have moved."

func newWorkCounters(registry prometheus.Registerer, prefix string) (counters workCounters) {
	for _, dial := range workDials {
		counters = append(counters, promauto.With(registry).NewCounter(prometheus.CounterOpts{Name: prefix + dial.name, Help: dial.help, ConstLabels: dial.labels}))
	}
	return counters
}

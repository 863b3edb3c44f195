package service

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestDriversShareABoundedSetOfTargets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		s := &Service{drivers: newDrivers(registry)}
		want := func(metrics prometheus.Gatherer, name string, want float64) {
			t.Helper()
			families, err := metrics.Gather()
			var got float64
			for _, family := range families {
				for _, m := range family.GetMetric() {
					if family.GetName() == name {
						got += m.GetCounter().GetValue() + m.GetGauge().GetValue()
					}
				}
			}
			if err != nil || got != want {
				t.Errorf("%s is %v, not %v: %v", name, got, want, err)
			}
		}
		attempt := func(number int) string {
			return api.AttemptID{Application: api.ApplicationID{Cluster: 1, Number: uint32(number)}, Number: 1}.String()
		}
		done := func(tasks int64) *api.Progress { return &api.Progress{Work: &api.Work{SucceededTasks: tasks}} }

		second, endSecond := context.WithCancel(t.Context())
		for number := 1; number <= maxSeats+1; number++ {
			stream := t.Context()
			if number == 2 {
				stream = second
			}
			s.drivers.follow(stream, attempt(number), done(5)) // An earlier leader counted these.
			s.drivers.count(attempt(number), done(7))
		}
		want(registry, "bobbin_drivers_tasks_total", 2*(maxSeats+1))
		if names := s.DriverTargets(); len(names) != maxSeats {
			t.Errorf("%d targets", len(names))
		}

		endSecond()
		synctest.Wait()
		want(s.DriverMetrics("driver-2"), "bobbin_driver_application", 0)
		if slices.Contains(s.DriverTargets(), "driver-2") {
			t.Error("a driver that has gone is still a target")
		}
		s.drivers.count(attempt(maxSeats+1), done(8))
		want(s.DriverMetrics("driver-2"), "bobbin_driver_application", maxSeats+1)
		want(s.DriverMetrics("driver-2"), "bobbin_driver_tasks_total", 3)
		want(s.DriverMetrics("driver-0"), "bobbin_driver_tasks_total", 0)
	})
}

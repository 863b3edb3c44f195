//go:build chaos && linux

package chaos

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

// gauges are what must level off, each with how far it may wander besides a quarter of itself.
var gauges = []struct {
	name  string
	slack float64
}{
	{"process_resident_memory_bytes", 8 << 20}, {"process_open_fds", 20}, {"go_goroutines", 40}, {"disk_bytes", 16 << 20}, {"files", 20},
}

// The history fills during the first half. The peaks of the last quarter must then be those of the third.
func TestEndurance(t *testing.T) {
	const applications, samples = 2 * state.MaxHistory, 20
	c := newCluster(t, "--log-retention", "1s")
	type series struct{ machine, gauge string }
	peaks := map[series]*[4]float64{}
	for sample := range samples {
		c.runShortApplications(applications / samples)
		t.Log(stamp(), (sample+1)*applications/samples, "applications")
		for _, m := range c.machines() {
			values := c.measure(m)
			for _, g := range gauges {
				key := series{m.name, g.name}
				if peaks[key] == nil {
					peaks[key] = new([4]float64)
				}
				peak := &peaks[key][4*sample/samples]
				*peak = max(*peak, values[g.name])
			}
		}
	}
	for _, m := range c.machines() {
		for _, g := range gauges {
			quarters := peaks[series{m.name, g.name}]
			t.Logf("%-6s %-30s %11.0f", m.name, g.name, *quarters)
			if !slices.Contains(c.managers, m) && (g.name == "disk_bytes" || g.name == "files") {
				continue // A node's peak is the logs of the minute between two sweeps, which depends on the pace.
			}
			if quarters[0] == 0 || quarters[3] > 1.25*quarters[2]+g.slack {
				t.Errorf("%s of %s does not level off", g.name, m.name)
			}
		}
	}
	c.awaitEmpty()
	for _, m := range c.machines() {
		c.await(m.name+"'s logs to be swept", func(context.Context) error {
			if files := c.measure(m)["files"]; files > 100 {
				return fmt.Errorf("it has %.0f files", files)
			}
			return nil
		})
		t.Logf("%-6s is left with %.0f files", m.name, c.measure(m)["files"])
	}
}

// runShortApplications has one master in ten register and succeed. The others just exit, which is cheaper.
func (c *cluster) runShortApplications(count int64) {
	var taken atomic.Int64
	var submitters sync.WaitGroup
	for range 12 {
		submitters.Go(func() {
			for n := taken.Add(1); n <= count; n = taken.Add(1) {
				argv, want := []string{"echo", "hello"}, api.ApplicationState_APPLICATION_STATE_FAILED
				if n%10 == 0 {
					argv, want = []string{program("sentinel"), "finish"}, api.ApplicationState_APPLICATION_STATE_FINISHED
				}
				response, err := c.admin.Submit(c.t.Context(), &api.ApplicationSpec{
					MaxAttempts: 1, Master: &api.ContainerTemplate{Size: api.NewResources(1, 256<<20), Launch: &api.LaunchSpec{Argv: argv}},
				})
				c.must(err)
				if app := c.awaitEnd(response.ApplicationId); app.State != want {
					c.must(fmt.Errorf("want %s, got %v", want.Text(), app))
				}
			}
		})
	}
	submitters.Wait()
}

func (c *cluster) measure(m *machine) map[string]float64 {
	var disk syscall.Statfs_t
	c.must(syscall.Statfs(m.disk(), &disk))
	values := map[string]float64{"disk_bytes": float64(disk.Blocks-disk.Bfree) * float64(disk.Bsize), "files": float64(disk.Files - disk.Ffree)}
	c.await(m.name+"'s metrics", func(ctx context.Context) error {
		metrics, err := c.probe(ctx, m, "/metrics")
		for line := range strings.Lines(metrics) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			values[name], _ = strconv.ParseFloat(value, 64)
		}
		return err
	})
	return values
}

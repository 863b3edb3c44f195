//go:build soak && linux

package resourcemanager

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	soakEnv    = "BOBBIN_TEST_SOAK_MANAGER"
	soakLength = 5 * time.Minute
	writeDelay = 4 * time.Millisecond
)

type soakManager struct {
	Dir, Join string
	Place     Place
}

// TestMain turns the test binary into a manager with a slow disk, so that each gets a process.
func TestMain(m *testing.M) {
	var manager soakManager
	if json.Unmarshal([]byte(os.Getenv(soakEnv)), &manager) != nil {
		os.Exit(m.Run())
	}
	config := Config{Dir: manager.Dir, Join: manager.Join, Place: manager.Place, beforeWrite: func() { time.Sleep(writeDelay) }}
	panic(Run(context.Background(), config))
}

func startProcess(t *testing.T, m *testManager) {
	spec, err := json.Marshal(soakManager{m.Dir, m.Join, m.Place})
	must(t, err)
	command := exec.Command(os.Args[0])
	command.Env, command.SysProcAttr = append(os.Environ(), soakEnv+"="+string(spec)), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, command.Start())
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
}

// elections returns the lines of the managers' metrics that change with the leadership.
func elections(t *testing.T, c *testCluster) (lines []string) {
	for _, m := range c.members() {
		response, err := http.Get(m.GetHttp() + "/metrics")
		must(t, err)
		for scanner := bufio.NewScanner(response.Body); scanner.Scan(); {
			if line := scanner.Text(); strings.HasPrefix(line, "bobbin_raft_term") || strings.HasPrefix(line, "bobbin_raft_leaderships") {
				lines = append(lines, m.GetName()+" "+line)
			}
		}
		response.Body.Close()
	}
	return lines
}

func cpuSeconds(t *testing.T) (busy, total float64) {
	fs, err := procfs.NewDefaultFS()
	must(t, err)
	stat, err := fs.Stat()
	must(t, err)
	cpu := stat.CPUTotal
	busy = cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ + cpu.Steal
	return busy, busy + cpu.Idle + cpu.Iowait
}

func TestSoakKeepsOneLeaderOnASlowDisk(t *testing.T) {
	c := &testCluster{t: t, host: testcluster.Loopback()}
	first := c.newManager()
	must(t, Init(first.Dir, first.Place, func(access client.Config) error {
		c.access = access
		return nil
	}))
	startProcess(t, first)
	c.admin = c.connect(c.access.Token)
	c.awaitVoters(1)
	for range 2 {
		startProcess(t, c.invite())
	}
	c.awaitVoters(3)

	before := elections(t, c)
	var latencies []time.Duration
	var loads []string
	for range soakLength / (30 * time.Second) {
		busyBefore, totalBefore := cpuSeconds(t)
		for end := time.Now().Add(30 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			began := time.Now()
			response, err := c.admin.Submit(t.Context(), waitingApplication())
			must(t, err)
			latencies = append(latencies, time.Since(began))
			_, err = c.admin.Kill(t.Context(), response.GetApplicationId())
			must(t, err)
		}
		busy, total := cpuSeconds(t)
		loads = append(loads, fmt.Sprintf("%.0f%%", 100*(busy-busyBefore)/(total-totalBefore)))
	}
	slices.Sort(latencies)
	t.Logf("%d submits: median %v, 99th percentile %v, worst %v", len(latencies), latencies[len(latencies)/2], latencies[len(latencies)*99/100], slices.Max(latencies))
	t.Logf("the machine's CPU use in each half minute: %v", loads)
	if after := elections(t, c); len(before) != 6 || !slices.Equal(before, after) {
		t.Errorf("the leadership changed:\nbefore %q\nafter  %q", before, after)
	}
}

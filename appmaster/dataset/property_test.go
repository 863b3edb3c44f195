package dataset_test

import (
	"errors"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

var pipelines = flag.Uint64("pipelines", 40, "how many random pipelines to try in each configuration")

// Memory per core. A cramped task has under 40 KiB, so that small inputs spill.
const (
	roomy   = 1 << 30
	cramped = 512 << 10
)

func TestMain(m *testing.M) {
	appmaster.Init()
	testcluster.Main(m)
}

func start(t *testing.T, options appmaster.Options) *appmaster.Context {
	t.Helper()
	c, err := appmaster.NewContext(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() }) // the test's context has ended it already
	return c
}

func startLocal(t *testing.T, master string, memoryPerCore int64) *appmaster.Context {
	t.Helper()
	config := clustermanager.NewConfig()
	config.Driver.EventLog = false
	config.Executor.Cores, config.Executor.MemoryBytes = 64, 64*memoryPerCore // local mode takes only their ratio
	return start(t, appmaster.Options{Config: config, Master: master})
}

// fault strikes one task, once, partway through the result of a step.
type fault struct {
	Kind        string
	Step, After int
	// Marker is a file that whoever strikes creates, as they may be in any process.
	Marker string
}

type trial struct {
	Steps  []step
	Faults []fault
}

// killLocalExecutor is how a task takes down an executor that shares the test's process.
var killLocalExecutor atomic.Pointer[func(id string)]

func (f fault) strike(t *dataset.Task) error {
	if os.Mkdir(f.Marker, 0o700) != nil {
		return nil
	}
	switch f.Kind {
	case "error":
		return errors.New("an injected error")
	case "panic":
		panic("an injected panic")
	case "damage":
		return damageMapOutput(t.Worker)
	}
	if kill := killLocalExecutor.Load(); kill != nil {
		(*kill)(t.Worker.Executor)
	} else if err := syscall.Kill(os.Getpid(), syscall.SIGKILL); err != nil {
		return err
	}
	<-t.Context.Done()
	return t.Context.Err()
}

// damageMapOutput changes a byte in one of the executor's finished data files.
func damageMapOutput(w *graph.Worker) error {
	dir := w.TempDir()
	if w.ShuffleDir != "" {
		dir = filepath.Join(w.ShuffleDir, w.Executor)
	}
	indexes, err := filepath.Glob(filepath.Join(dir, "*.index"))
	if len(indexes) == 0 {
		return err
	}
	file, err := os.OpenFile(strings.TrimSuffix(slices.Max(indexes), "index")+"data", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte{0xa5}, 21)
	return errors.Join(err, file.Close())
}

func (f fault) inject(d table) table {
	return dataset.Tap(d, func(t *dataset.Task, seen int) error {
		if seen >= f.After {
			return f.strike(t)
		}
		return nil
	})
}

var runTrial = dataset.Define("trial", func(b *builder, trial trial) action[dataset.Counted[[]row]] {
	result := buildPipeline(b, trial.Steps, func(index int, d table) table {
		for _, f := range trial.Faults {
			if f.Step == index {
				d = f.inject(d)
			}
		}
		return d
	})
	counted := dataset.MapPartitions(result, func(t *dataset.Task, rows iter.Seq[row], emit func(row)) error {
		for r := range rows {
			t.Count("rows", 1)
			emit(r)
		}
		return nil
	})
	return dataset.WithCounters(counted.Collect())
})

// checkPipelines also checks that the faults struck, and returns the bytes spilled.
func checkPipelines(t *testing.T, c *appmaster.Context, first, count uint64, kinds ...string) (spilled int64) {
	var mu sync.Mutex
	c.Listen(func(e events.Event) {
		if e.Type == events.StageEnded {
			mu.Lock()
			defer mu.Unlock()
			spilled += e.Stage.Bytes.Spill
		}
	})
	markers := t.TempDir()
	for seed := first; seed < first+count; seed++ {
		steps, want := randomPipeline(seed)
		trial, random := trial{Steps: steps}, rand.New(rand.NewPCG(seed, 2))
		for i, kind := range kinds {
			marker := fmt.Sprint(markers, "/", seed, "-", i)
			trial.Faults = append(trial.Faults, fault{kind, len(steps) - 1 - random.IntN(3), random.IntN(2) * random.IntN(300), marker})
		}
		got, err := runTrial.Run(c, trial)
		if err != nil {
			t.Fatalf("seed %d, %+v: %v", seed, trial, err)
		}
		rows := got.Result
		if steps[len(steps)-1].Operation == "sort" && !slices.IsSortedFunc(rows, func(a, b row) int { return compareKeys(a.Key, b.Key) }) {
			t.Errorf("seed %d, %+v: the result is not sorted", seed, trial)
		}
		slices.SortFunc(rows, compareRows)
		if slices.CompareFunc(rows, want, compareRows) != 0 || got.Counters["rows"] != int64(len(want)) {
			t.Fatalf("seed %d, %+v: got %d rows, counted as %v, that are not the %d wanted", seed, trial, len(rows), got.Counters, len(want))
		}
	}
	if struck, _ := os.ReadDir(markers); len(struck) < int(count)*len(kinds)/3 {
		t.Errorf("only %d faults struck", len(struck))
	}
	if err := c.Close(); err != nil {
		t.Error(err)
	}
	mu.Lock()
	defer mu.Unlock()
	return spilled
}

func TestRandomPipelinesMatchPlainEvaluation(t *testing.T) {
	faults := []string{"error", "panic", "kill", "damage"}
	for i, config := range []struct {
		master string
		memory int64
		faults []string
	}{
		{"local[1]", roomy, nil},
		{"local[3]", cramped, nil},
		{"local[2]", 8 * cramped, nil},
		{"local[3,4]", roomy, faults},
		{"local[2,4]", cramped, faults},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			c := startLocal(t, config.master, config.memory)
			kill := func(id string) { c.KillExecutor(id, "an injected loss") }
			killLocalExecutor.Store(&kill)
			spilled := checkPipelines(t, c, uint64(i)*1_000_000, *pipelines, config.faults...)
			if (spilled > 0) != (config.memory < roomy) {
				t.Errorf("spilled %d bytes with %d per core", spilled, config.memory)
			}
		})
	}
}

// Here executors are processes that fetch from each other over TLS, and die by kill -9.
func TestRandomPipelinesOnACluster(t *testing.T) {
	config := clustermanager.NewConfig()
	config.Profile = testcluster.Start(t, testcluster.Options{}).Profile()
	config.Executor.Count, config.Driver.EventLog = 3, false
	killLocalExecutor.Store(nil)
	checkPipelines(t, start(t, appmaster.Options{Config: config, Master: "yarn"}), 9_000_000, *pipelines/2, "error", "kill", "damage")
}

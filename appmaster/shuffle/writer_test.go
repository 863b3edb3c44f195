package shuffle

import (
	"errors"
	"os"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

type placed struct {
	partition int
	record    string
}

func newTask(t *testing.T) *graph.Task {
	worker, err := graph.NewWorker(graph.WorkerConfig{ScratchDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = worker.Close() })
	return &graph.Task{Context: t.Context(), Worker: worker}
}

var threeWays = &graph.Shuffle{ID: graph.NewID(4, 1), Partitions: 3}

func TestFingerprintCoversRecordsAndPartitionsButNotOrder(t *testing.T) {
	fingerprint := func(records ...placed) uint64 {
		output, err := Write(newTask(t), threeWays, func(w *Writer) (err error) {
			for _, r := range records {
				err = errors.Join(err, w.Commit(r.partition, append(w.Buffer(r.partition), r.record...)))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return output.Fingerprint
	}
	want := fingerprint(placed{0, "a"}, placed{0, "b"}, placed{1, "c"})
	if fingerprint(placed{1, "c"}, placed{0, "b"}, placed{0, "a"}) != want {
		t.Error("order matters")
	}
	for name, records := range map[string][]placed{
		"swapped partitions": {{0, "a"}, {1, "b"}, {0, "c"}},
		"a changed record":   {{0, "a"}, {0, "x"}, {1, "c"}},
		"joined records":     {{0, "ab"}, {1, "c"}},
		"a pair of repeats":  {{0, "a"}, {0, "b"}, {1, "c"}, {1, "c"}, {1, "c"}},
		"an empty record":    {{0, "a"}, {0, "b"}, {1, "c"}, {2, ""}},
	} {
		if fingerprint(records...) == want {
			t.Errorf("%s went unnoticed", name)
		}
	}
}

func TestFailedAndReleasedOutputsLeaveNoFiles(t *testing.T) {
	task := newTask(t)
	files := func() int {
		entries, _ := os.ReadDir(task.Worker.TempDir())
		return len(entries)
	}
	if _, err := Write(task, threeWays, func(*Writer) error { return errors.ErrUnsupported }); err == nil || files() > 0 {
		t.Errorf("a failed write left %d files, and returned %v", files(), err)
	}
	if _, err := Write(task, threeWays, func(*Writer) error { return nil }); err != nil || files() != 2 {
		t.Errorf("a write made %d files, and returned %v", files(), err)
	}
	if task.Worker.Release(4); files() > 0 {
		t.Errorf("a release left %d files", files())
	}
}

// Processes of different builds and architectures must agree.
func TestPartitionOfIsFixed(t *testing.T) {
	if got := PartitionOf("", 1<<16); got != 0x2d06 { // XXH3 of nothing is 2d06800538d394c2
		t.Errorf("got %#x", got)
	}
}

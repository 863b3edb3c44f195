package graph

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/blocks"
)

func TestATaskThatOutlivesItsInstanceLeavesNothing(t *testing.T) {
	id := NewID(1, 1)
	for name, store := range map[string]func(t *Task, meanwhile func()) error{
		"map output": func(t *Task, meanwhile func()) error {
			return t.StoreOutput(&Shuffle{ID: id, Partitions: 1}, func(file *blocks.Writer) error {
				meanwhile()
				return file.Write(0, []byte("record"), 1)
			})
		},
		"cached partition": func(t *Task, meanwhile func()) error {
			return t.ReadCached(Block{Node: id}, func(store func([]byte, int) error) error {
				meanwhile()
				return store([]byte("record"), 1)
			}, func(blocks.Block) error { return nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, err := NewWorker(WorkerConfig{ScratchDir: t.TempDir()})
			if err != nil {
				t.Fatal(err)
			}
			defer w.Close()
			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			err = store(&Task{Context: ctx, Worker: w}, func() {
				kill()
				w.Release(id.Instance())
			})
			files, _ := os.ReadDir(w.TempDir())
			if !errors.Is(err, context.Canceled) || len(files)+len(w.kept) > 0 || !w.cache.Take(w.plan.Cache) {
				t.Errorf("the error is %v; the worker has %v and %v, or some of its cache is taken", err, files, w.kept)
			}
		})
	}
}

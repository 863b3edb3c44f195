package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/memory"
	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/internal/blocks"
)

// WorkerConfig describes an executor to its data path.
type WorkerConfig struct {
	Executor, Node, Host string
	// Address is where other executors fetch this one's map outputs.
	Address string
	// ScratchDir takes spills and cached partitions. Empty means the system's temporary folder.
	ScratchDir string
	// ShuffleDir, if set, is the folder that the node's shuffle service serves. Map outputs
	// go in a folder of it named after the executor, and outlive the worker.
	ShuffleDir string
	// FilesDir holds the application's files and archives.
	FilesDir string
	// MemoryBytes is the size of the executor's container. Zero means 1 GiB.
	MemoryBytes int64
	Cores       int
	// Identity is nil if there is no other executor to talk to.
	Identity *apptls.Identity
}

// Worker is what the tasks of one executor share.
type Worker struct {
	WorkerConfig

	scratch, outputs string
	client           *blocks.Client
	reader           *blocks.Reader
	plan             memory.Plan
	cache            *memory.Pool
	broadcasts       *memory.Shelf
	serving          context.Context
	stop             context.CancelFunc

	mu   sync.Mutex
	kept map[Instance]*kept
}

// kept is what an instance has left on the worker.
type kept struct {
	outputs []blocks.Name
	cached  map[Block]*cachedPartition
}

// servicePatience covers the restart of a node manager.
const servicePatience = 5 * time.Second

// NewWorker makes the worker's folders.
func NewWorker(config WorkerConfig) (*Worker, error) {
	config.MemoryBytes = cmp.Or(config.MemoryBytes, 1<<30)
	config.Cores = max(config.Cores, 1)
	w := &Worker{WorkerConfig: config, plan: memory.Divide(config.MemoryBytes, config.Cores), kept: map[Instance]*kept{}}
	w.cache, w.broadcasts = memory.NewPool(w.plan.Cache), memory.NewShelf(w.plan.Broadcasts)
	w.reader = blocks.NewReader(int(min(config.MemoryBytes/32, 16<<20)))

	parent := cmp.Or(config.ScratchDir, os.TempDir())
	err := os.MkdirAll(parent, 0o700)
	if err == nil {
		w.scratch, err = os.MkdirTemp(parent, "bobbin-data-")
	}
	if err != nil {
		return nil, fmt.Errorf("making the executor's scratch folder: %w", err)
	}
	w.outputs = w.scratch
	var patience time.Duration
	if config.ShuffleDir != "" {
		w.outputs, patience = filepath.Join(config.ShuffleDir, config.Executor), servicePatience
		if err := os.MkdirAll(w.outputs, 0o700); err != nil {
			return nil, errors.Join(fmt.Errorf("making the executor's shuffle folder: %w", err), os.Remove(w.scratch))
		}
	}
	if config.Identity != nil {
		w.client = blocks.NewClient(config.Identity, patience)
	}
	w.serving, w.stop = context.WithCancel(context.Background())
	return w, nil
}

// Serve offers the worker's map outputs to other executors until it is closed.
func (w *Worker) Serve(listener net.Listener) {
	app := blocks.Application{Identity: w.Identity, Open: func(_, file string) (*os.File, error) { return w.open(file) }}
	blocks.Serve(w.serving, listener, func(name string) (blocks.Application, bool) { return app, name == w.Identity.Name() })
}

// Release drops an instance's map outputs, cached partitions and broadcasts.
func (w *Worker) Release(instance Instance) {
	w.mu.Lock()
	k := w.kept[instance]
	delete(w.kept, instance)
	w.mu.Unlock()
	w.broadcasts.Drop(func(key memory.Key) bool { return ID(key.ID).Instance() == instance })
	if k == nil {
		return
	}
	for _, name := range k.outputs {
		blocks.Remove(w.outputs, name)
	}
	for _, partition := range k.cached {
		partition.drop(w.cache)
	}
}

// Close stops serving and deletes the scratch folder.
func (w *Worker) Close() error {
	w.stop()
	if w.client != nil {
		w.client.Close()
	}
	return os.RemoveAll(w.scratch)
}

// keep has add record something of an instance's, unless the task has been killed. That
// precedes the instance's release, after which nobody would drop what it added.
func (t *Task) keep(instance Instance, add func(*kept)) error {
	w := t.Worker
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := context.Cause(t.Context); err != nil {
		return err
	}
	if w.kept[instance] == nil {
		w.kept[instance] = &kept{cached: map[Block]*cachedPartition{}}
	}
	add(w.kept[instance])
	return nil
}

func (w *Worker) open(file string) (*os.File, error) { return os.Open(filepath.Join(w.outputs, file)) }

// TempDir returns a folder that is deleted with the worker.
func (w *Worker) TempDir() string { return w.scratch }

// Broadcasts holds what the worker's tasks have built from whole shuffles.
func (w *Worker) Broadcasts() *memory.Shelf { return w.broadcasts }

// StoreOutput makes what write adds the task's map output, which is deleted when its instance
// is released. If write fails or panics, or the task is killed, nothing is left behind.
func (t *Task) StoreOutput(s *Shuffle, write func(*blocks.Writer) error) error {
	name := blocks.Name{Shuffle: uint64(s.ID), Task: t.ID}
	file, err := blocks.Create(t.Worker.outputs, name, s.Partitions)
	if err != nil {
		return fmt.Errorf("writing shuffle output: %w", err)
	}
	stored := false
	defer func() {
		if !stored {
			file.Abort()
		}
	}()
	if err := write(file); err != nil {
		return err
	}
	size, err := file.Finish()
	if err != nil {
		return fmt.Errorf("writing shuffle output: %w", err)
	}
	t.Metrics.ShuffleWriteBytes += size
	return t.keep(s.ID.Instance(), func(k *kept) { k.outputs, stored = append(k.outputs, name), true })
}

// OpenOutput reads partitions first to end-1 of one of the worker's own map outputs.
func (w *Worker) OpenOutput(shuffle ID, task int64, first, end int) (*blocks.Section, error) {
	return w.reader.Open(blocks.Folder{Open: w.open}, blocks.Name{Shuffle: uint64(shuffle), Task: task}, first, end)
}

// Client fetches other executors' map outputs. It is nil if the worker has no identity.
func (w *Worker) Client() *blocks.Client { return w.client }

package shuffle

import (
	"errors"
	"io"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/internal/blocks"
)

// maxStreams bounds the connections that one read has open.
const maxStreams = 16

// Read passes visit the blocks of partitions first to end-1 of a shuffle. A block is some
// whole records, end to end, and may be kept.
//
// Blocks come in the order of the map tasks' partitions, wherever those ran, so a task
// that runs again sees the same records in the same order. Output that cannot be read is
// a [*graph.FetchError].
func Read(t *graph.Task, shuffle graph.ID, first, end int, visit func(data string, records int) error) error {
	input := t.Inputs[shuffle]
	if input == nil {
		return &graph.FetchError{Shuffle: shuffle, Cause: errors.New("its map outputs were not located")}
	}
	count := 0
	for _, source := range input.Sources {
		count += len(source.Maps)
	}
	outputs := make([]output, count)
	for i := range input.Sources {
		for _, m := range input.Sources[i].Maps {
			outputs[m.Partition] = output{&input.Sources[i], m.Task}
		}
	}
	r := reader{task: t, shuffle: shuffle, first: first, end: end, visit: visit}
	defer func() { t.Metrics.ShuffleReadBytes += r.decoder.Bytes }()
	for len(outputs) > 0 {
		n, tasks := r.window(outputs)
		if err := r.readWindow(outputs[:n], tasks); err != nil {
			return err
		}
		outputs = outputs[n:]
	}
	return nil
}

type output struct {
	source *graph.Source
	task   int64
}

type reader struct {
	task       *graph.Task
	shuffle    graph.ID
	first, end int
	visit      func(string, int) error
	decoder    blocks.Decoder
}

// window says how many outputs to ask for at once, and which tasks' from each other executor.
func (r *reader) window(outputs []output) (n int, tasks map[*graph.Source][]int64) {
	tasks = map[*graph.Source][]int64{}
	for ; n < min(len(outputs), blocks.MaxTasks); n++ {
		o := outputs[n]
		if o.source.Executor == r.task.Worker.Executor {
			continue
		}
		if tasks[o.source] == nil && len(tasks) == maxStreams {
			break
		}
		tasks[o.source] = append(tasks[o.source], o.task)
	}
	return n, tasks
}

// readWindow asks all sources first. Each sends ahead as far as its socket's buffers let it.
func (r *reader) readWindow(outputs []output, tasks map[*graph.Source][]int64) error {
	streams := make(map[*graph.Source]*blocks.Stream, len(tasks))
	for source, ids := range tasks {
		client := r.task.Worker.Client()
		if client == nil {
			return r.failed(source, errors.New("this executor has no credential to fetch with"))
		}
		request := blocks.Request{Executor: source.Executor, Shuffle: uint64(r.shuffle), First: r.first, End: r.end, Tasks: ids}
		streams[source] = client.Fetch(r.task.Context, source.Address, request)
		defer streams[source].Close()
	}
	for _, o := range outputs {
		var err error
		if stream := streams[o.source]; stream != nil {
			err = r.readBlocks(o.source, stream)
		} else {
			err = r.readOwn(o)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readOwn(o output) error {
	section, err := r.task.Worker.OpenOutput(r.shuffle, o.task, r.first, r.end)
	if err != nil {
		return r.failed(o.source, err)
	}
	defer section.Close()
	return r.readBlocks(o.source, section)
}

func (r *reader) readBlocks(source *graph.Source, frames io.Reader) error {
	for r.task.Context.Err() == nil {
		block, err := r.decoder.Read(frames)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return r.failed(source, err)
		}
		if err := r.visit(block.Data, block.Records); err != nil {
			return err
		}
	}
	return r.task.Context.Err()
}

// failed does not blame the source if the task was killed.
func (r *reader) failed(source *graph.Source, cause error) error {
	if err := r.task.Context.Err(); err != nil {
		return err
	}
	return &graph.FetchError{Shuffle: r.shuffle, Executor: source.Executor, Cause: cause}
}

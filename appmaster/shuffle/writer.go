// Package shuffle moves records between the stages of a graph. A map task hands its
// records to a [Writer], each with a partition, and a later task gets one partition's
// records from all map tasks with [Read].
//
// Programs that use package dataset never call it. It is for those that build graphs of
// their own; records are plain bytes here.
package shuffle

import (
	"fmt"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/memory"
	"github.com/bobbin-cluster/bobbin/internal/blocks"
)

// PartitionOf returns the partition of a key, which is the same in every process.
func PartitionOf(key string, partitions int) int {
	partition, _ := bits.Mul64(xxh3.HashString(key), uint64(partitions))
	return int(partition)
}

// Writer takes the records of one map task. It buffers a block per partition, and writes
// blocks early if the task's memory runs short.
type Writer struct {
	file    *blocks.Writer
	account *memory.Account
	buffers []buffer
	held    int64
	// blockSize is small enough that, as a rule, every partition can have a full buffer.
	blockSize int
	output    graph.MapOutput
}

type buffer struct {
	data    []byte
	records int
}

// Write stores the records that fill adds as the task's output for a shuffle. If fill
// fails or panics, nothing is left behind.
func Write(t *graph.Task, s *graph.Shuffle, fill func(*Writer) error) (graph.MapOutput, error) {
	w := &Writer{account: t.Memory().Account(), buffers: make([]buffer, s.Partitions)}
	defer w.account.Close()
	w.output.Sizes = make([]uint64, s.Partitions)
	w.blockSize = int(min(max(w.account.Limit()/int64(2*s.Partitions), 4<<10), blocks.TargetSize))
	err := t.StoreOutput(s, func(file *blocks.Writer) error {
		w.file = file
		if err := fill(w); err != nil {
			return err
		}
		return w.flushAll()
	})
	if err != nil {
		return graph.MapOutput{}, err
	}
	return w.output, nil
}

// Buffer returns a partition's buffer. Append one record to it and pass it to Commit.
func (w *Writer) Buffer(partition int) []byte { return w.buffers[partition].data }

// Commit takes back a partition's buffer, which is one record longer.
func (w *Writer) Commit(partition int, data []byte) error {
	b := &w.buffers[partition]
	// A sum ignores order, and the factor ties each record to its partition.
	hi, lo := bits.Mul64(xxh3.Hash(data[len(b.data):]), uint64(2*partition+1)*0x9e3779b97f4a7c15)
	w.output.Fingerprint += hi ^ lo
	grown := cap(data) - cap(b.data)
	b.data = data
	b.records++
	if grown > 0 {
		if w.held += int64(grown); !w.account.Hold(w.held) {
			return w.flushAll()
		}
	}
	if len(data) >= w.blockSize || b.records == blocks.TargetSize {
		return w.flush(partition)
	}
	return nil
}

func (w *Writer) flush(partition int) error {
	b := &w.buffers[partition]
	if b.records == 0 {
		return nil
	}
	if err := w.file.Write(partition, b.data, b.records); err != nil {
		return fmt.Errorf("writing shuffle output: %w", err)
	}
	w.output.Sizes[partition] += uint64(max(len(b.data), b.records)) // a record may take no bytes
	b.data, b.records = b.data[:0], 0
	return nil
}

func (w *Writer) flushAll() error {
	for partition := range w.buffers {
		if err := w.flush(partition); err != nil {
			return err
		}
	}
	clear(w.buffers)
	w.held = 0
	w.account.Hold(0)
	return nil
}

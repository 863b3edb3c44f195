package graph

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/memory"
	"github.com/bobbin-cluster/bobbin/internal/blocks"
)

// cachedPartition holds its first blocks in memory and those that did not fit in a file.
type cachedPartition struct {
	version int
	blocks  []blocks.Block
	held    int64
	path    string
	onDisk  int // blocks
	// counters is what computing the partition counted. Every reader reports it.
	counters map[string]int64
}

func (p *cachedPartition) drop(pool *memory.Pool) {
	pool.Give(p.held)
	if p.path != "" {
		_ = os.Remove(p.path) // what stays goes with the scratch folder
	}
}

// ReadCached passes each block of a cached partition to visit. If the executor does not
// hold the partition, fill is called first to store it.
func (t *Task) ReadCached(block Block, fill func(store func(data []byte, records int) error) error, visit func(blocks.Block) error) error {
	w := t.Worker
	w.mu.Lock()
	p := w.cached(block)
	w.mu.Unlock()
	if version := t.CacheVersions[block.Node]; p == nil || p.version != version {
		var err error
		if p, err = t.fillCache(block, version, fill); err != nil {
			return err
		}
	}
	for name, n := range p.counters {
		t.Count(name, n)
	}
	if !slices.Contains(t.Cached, block) {
		t.Cached = append(t.Cached, block)
	}
	for _, b := range p.blocks {
		if err := visit(b); err != nil {
			return err
		}
	}
	if p.onDisk == 0 {
		return nil
	}
	file, err := os.Open(p.path)
	if err != nil {
		return w.evict(block, p, err)
	}
	defer file.Close()
	var decoder blocks.Decoder
	for range p.onDisk {
		b, err := decoder.Read(file)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return w.evict(block, p, err)
		}
		if err := visit(b); err != nil {
			return err
		}
	}
	return nil
}

// cached needs the lock.
func (w *Worker) cached(block Block) *cachedPartition {
	if k := w.kept[block.Node.Instance()]; k != nil {
		return k.cached[block]
	}
	return nil
}

// evict forgets an unreadable partition, so that the task's next try computes it again.
func (w *Worker) evict(block Block, p *cachedPartition, cause error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cached(block) == p {
		delete(w.kept[block.Node.Instance()].cached, block)
		p.drop(w.cache)
	}
	return fmt.Errorf("reading cached partition %d: %w", block.Partition, cause)
}

// fillCache returns the partition as stored, by this task or by one that was quicker.
func (t *Task) fillCache(block Block, version int, fill func(func([]byte, int) error) error) (*cachedPartition, error) {
	w := t.Worker
	writer := cacheWriter{worker: w, partition: &cachedPartition{version: version}}
	stored := false
	defer func() {
		if !stored {
			_ = writer.close()
			writer.partition.drop(w.cache)
		}
	}()
	counted, err := t.CountApart(func() error { return fill(writer.store) })
	if err != nil {
		return nil, err
	}
	writer.partition.counters = attribute(counted, block)
	if err := writer.close(); err != nil {
		return nil, err
	}
	var p *cachedPartition
	err = t.keep(block.Node.Instance(), func(k *kept) {
		if p = k.cached[block]; p != nil {
			if p.version == version {
				return
			}
			p.drop(w.cache)
		}
		p, k.cached[block], stored = writer.partition, writer.partition, true
	})
	return p, err
}

type cacheWriter struct {
	worker    *Worker
	partition *cachedPartition
	file      *os.File
	encoder   blocks.Encoder
	frame     []byte
}

func (c *cacheWriter) store(data []byte, records int) (err error) {
	p := c.partition
	if c.file == nil {
		if size := int64(len(data)); c.worker.cache.Take(size) {
			p.held += size
			p.blocks = append(p.blocks, blocks.Block{Data: string(data), Records: records})
			return nil
		}
		if c.file, err = os.CreateTemp(c.worker.scratch, "cache-"); err != nil {
			return err
		}
		p.path = c.file.Name()
	}
	if c.frame, err = c.encoder.Append(c.frame[:0], data, records); err != nil {
		return err
	}
	p.onDisk++
	_, err = c.file.Write(c.frame)
	return err
}

func (c *cacheWriter) close() error {
	if c.file == nil {
		return nil
	}
	return c.file.Close()
}

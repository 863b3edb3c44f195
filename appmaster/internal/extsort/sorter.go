// Package extsort sorts records of bytes by key, within a memory budget. What does not fit
// is spilled as sorted runs and merged. The sort is stable.
package extsort

import (
	"context"
	"encoding/binary"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/memory"
)

// Sorter takes records and then gives them back in order, once.
type Sorter struct {
	ctx     context.Context
	account *memory.Account

	chunks     [][]byte // records: the key's length, the value's, the key, the value
	chunkBytes int64
	records    int
	entries    []entry // made by sort
	touched    byte

	spill spillFile
	runs  []run
}

// entry points to a record, and carries the part of its key that is being compared.
type entry struct {
	digits        uint64
	chunk, offset uint32
}

// entryCost allows for the second array that sorting needs.
const entryCost = 2 * 16

// New returns a sorter that spills into dir and adds the bytes spilled to *spilled.
func New(ctx context.Context, account *memory.Account, dir string, spilled *int64) *Sorter {
	return &Sorter{ctx: ctx, account: account, spill: spillFile{dir: dir, written: spilled}}
}

// Add copies a record.
func (s *Sorter) Add(key, value string) error {
	size := len(key) + len(value) + 2*binary.MaxVarintLen32
	if n := len(s.chunks); n == 0 || size > cap(s.chunks[n-1])-len(s.chunks[n-1]) {
		if err := s.addChunk(size); err != nil {
			return err
		}
	}
	last := &s.chunks[len(s.chunks)-1]
	*last = appendRecord(*last, key, value)
	s.records++
	return nil
}

// addChunk keeps chunks small beside the limit, as the entries of a chunk's records are
// accounted for only when it is full.
func (s *Sorter) addChunk(least int) error {
	const smallest, largest = 1 << 10, 256 << 10
	size := max(int64(least), smallest, min(s.chunkBytes, s.account.Limit()/64, largest))
	if !s.account.Hold(s.chunkBytes+size+int64(s.records)*entryCost) && s.records > 0 {
		if err := s.spillEntries(); err != nil {
			return err
		}
		return s.addChunk(least)
	}
	s.chunks = append(s.chunks, make([]byte, 0, size))
	s.chunkBytes += size
	return nil
}

func (s *Sorter) sort() {
	s.entries = make([]entry, 0, s.records)
	for i, chunk := range s.chunks {
		for rest := codec.String(chunk); rest != ""; _, _, rest = cutRecord(rest) {
			s.entries = append(s.entries, entry{chunk: uint32(i), offset: uint32(len(chunk) - len(rest))})
		}
	}
	s.sortFrom(s.entries, make([]entry, s.records), 0, 0)
	s.account.Hold(s.chunkBytes + int64(s.records)*entryCost/2)
}

func appendRecord(buf []byte, key, value string) []byte {
	buf = binary.AppendUvarint(binary.AppendUvarint(buf, uint64(len(key))), uint64(len(value)))
	return append(append(buf, key...), value...)
}

func cutRecord(data string) (key, value, rest string) {
	keyLength, valueLength, start := uint64(data[0]), uint64(data[1]), uint64(2)
	if keyLength|valueLength >= 0x80 {
		var n, m int
		keyLength, n = binary.Uvarint(codec.Bytes(data))
		valueLength, m = binary.Uvarint(codec.Bytes(data[n:]))
		start = uint64(n + m)
	}
	middle := start + keyLength
	return data[start:middle], data[middle : middle+valueLength], data[middle+valueLength:]
}

func (s *Sorter) record(e entry) (key, value string) {
	key, value, _ = cutRecord(codec.String(s.chunks[e.chunk][e.offset:]))
	return key, value
}

// sorted returns the i-th record. Sorted records lie far apart, so it touches those
// ahead in bunches, whose cache misses then overlap.
func (s *Sorter) sorted(i int) (key, value string) {
	const bunch, cacheLine = 64, 64
	if i%bunch == 0 {
		for _, e := range s.entries[i:min(i+bunch, len(s.entries))] {
			chunk := s.chunks[e.chunk]
			s.touched += chunk[e.offset] + chunk[min(int(e.offset)+cacheLine, len(chunk)-1)]
		}
	}
	return s.record(s.entries[i])
}

func (s *Sorter) eachInMemory(visit func(key, value string) error) error {
	s.sort()
	for i := range s.entries {
		if err := visit(s.sorted(i)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) spillEntries() error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	r, err := s.spill.writeRun(s.eachInMemory)
	s.runs = append(s.runs, r)
	s.chunks, s.chunkBytes, s.records, s.entries = nil, 0, 0, nil
	return err
}

// Each visits the records in order. Their strings may be kept.
func (s *Sorter) Each(visit func(key, value string) error) error {
	if len(s.runs) == 0 {
		return s.eachInMemory(visit)
	}
	return s.Groups().each(visit)
}

// Close frees the memory and the spill file.
func (s *Sorter) Close() {
	s.chunks, s.entries = nil, nil
	s.account.Close()
	s.spill.close()
}

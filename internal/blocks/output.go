package blocks

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A map output is two files. The data file holds frames in the order they were written,
// so a map task never sorts or merges. The index says where each partition's frames lie:
//
//	magic, version
//	per partition: the file offsets that bound its extents, and their checksum
//	per extent: an offset and a length in the data file
const (
	indexMagic   = "bobbidx"
	indexVersion = 1
	indexHeader  = len(indexMagic) + 1
	entrySize    = 12
	extentSize   = 16
)

// Name identifies a map output.
type Name struct {
	Shuffle uint64
	Task    int64
}

func (n Name) data() string  { return fmt.Sprintf("%s%d.data", prefix(n.Shuffle), n.Task) }
func (n Name) index() string { return fmt.Sprintf("%s%d.index", prefix(n.Shuffle), n.Task) }

func prefix(shuffle uint64) string { return fmt.Sprintf("shuffle-%016x-", shuffle) }

// Remove deletes a map output from a folder.
func Remove(dir string, name Name) {
	_ = os.Remove(filepath.Join(dir, name.index())) // what stays goes with the folder
	_ = os.Remove(filepath.Join(dir, name.data()))
}

type extent struct{ offset, length int64 }

func appendExtent(extents []extent, next extent) []extent {
	if n := len(extents); n > 0 && extents[n-1].offset+extents[n-1].length == next.offset {
		extents[n-1].length += next.length
		return extents
	}
	return append(extents, next)
}

// Writer writes one map output.
type Writer struct {
	dir     string
	name    Name
	file    *os.File
	encoder Encoder
	pending []byte
	size    int64
	extents [][]extent
}

// Create starts a map output in a folder.
func Create(dir string, name Name, partitions int) (*Writer, error) {
	file, err := os.OpenFile(filepath.Join(dir, name.data()), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	return &Writer{dir: dir, name: name, file: file, extents: make([][]extent, partitions)}, nil
}

// Write adds a block to a partition.
func (w *Writer) Write(partition int, data []byte, records int) (err error) {
	before := len(w.pending)
	if w.pending, err = w.encoder.Append(w.pending, data, records); err != nil {
		return err
	}
	length := int64(len(w.pending) - before)
	w.extents[partition] = appendExtent(w.extents[partition], extent{w.size, length})
	w.size += length
	if len(w.pending) < 4*TargetSize {
		return nil
	}
	return w.flush()
}

func (w *Writer) flush() error {
	_, err := w.file.Write(w.pending)
	w.pending = w.pending[:0]
	return err
}

// Finish writes the index and returns the size of the data file. Nothing is synced: a
// map output that a crash damages fails its checksums and is computed again.
func (w *Writer) Finish() (int64, error) {
	if err := errors.Join(w.flush(), w.file.Close()); err != nil {
		return 0, err
	}
	index := append([]byte(indexMagic), indexVersion)
	start := indexHeader + entrySize*len(w.extents)
	var lists []byte
	for partition, extents := range w.extents {
		first := len(lists)
		for _, e := range extents {
			lists = le.AppendUint64(le.AppendUint64(lists, uint64(e.offset)), uint64(e.length))
		}
		index = le.AppendUint32(le.AppendUint32(index, uint32(start+first)), uint32(start+len(lists)))
		index = le.AppendUint32(index, listChecksum(partition, lists[first:]))
	}
	return w.size, os.WriteFile(filepath.Join(w.dir, w.name.index()), append(index, lists...), 0o600)
}

// listChecksum is not zero for an empty list, so a zeroed index is not an empty one.
func listChecksum(partition int, list []byte) uint32 { return checksum(list) ^ ^uint32(partition) }

// Abort deletes the map output.
func (w *Writer) Abort() {
	_ = w.file.Close() // Finish may have closed it
	Remove(w.dir, w.name)
}

package blocks

import (
	"errors"
	"fmt"
	"io"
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

// Section reads the frames of a run of partitions in one map output.
type Section struct {
	file    *os.File
	extents []extent
}

// OpenSection opens partitions first to end-1 of a map output.
func OpenSection(open func(file string) (*os.File, error), name Name, first, end int) (*Section, error) {
	index, err := open(name.index())
	if err != nil {
		return nil, err
	}
	defer index.Close()
	s := new(Section)
	if s.extents, err = readIndex(index, first, end); err != nil {
		return nil, fmt.Errorf("%s: %w", name.index(), unexpected(err))
	}
	if len(s.extents) > 0 {
		s.file, err = open(name.data())
	}
	return s, err
}

var errIndex = errors.New("the index is damaged")

func readIndex(index *os.File, first, end int) ([]extent, error) {
	info, err := index.Stat()
	if err != nil {
		return nil, err
	}
	read := func(from, to int) ([]byte, error) {
		if from < 0 || from > to || int64(to) > info.Size() {
			return nil, errIndex
		}
		data := make([]byte, to-from)
		_, err := index.ReadAt(data, int64(from))
		return data, err
	}
	header, err := read(0, indexHeader)
	if err != nil || string(header[:len(indexMagic)]) != indexMagic {
		return nil, errIndex
	}
	if version := header[len(indexMagic)]; version != indexVersion {
		return nil, fmt.Errorf("the index has format %d, and this program reads format %d", version, indexVersion)
	}
	entries, err := read(indexHeader+first*entrySize, indexHeader+end*entrySize)
	if err != nil {
		return nil, err
	}
	var extents []extent
	for partition := first; partition < end; partition, entries = partition+1, entries[entrySize:] {
		list, err := read(int(le.Uint32(entries)), int(le.Uint32(entries[4:])))
		if err != nil || len(list)%extentSize != 0 || listChecksum(partition, list) != le.Uint32(entries[8:]) {
			return nil, errIndex
		}
		for ; len(list) > 0; list = list[extentSize:] {
			extents = appendExtent(extents, extent{int64(le.Uint64(list)), int64(le.Uint64(list[8:]))})
		}
	}
	return extents, nil
}

// Len returns the number of bytes left to read.
func (s *Section) Len() (n int64) {
	for _, e := range s.extents {
		n += e.length
	}
	return n
}

func (s *Section) Read(p []byte) (int, error) {
	if len(s.extents) == 0 {
		return 0, io.EOF
	}
	next := s.extents[0]
	n, err := s.file.ReadAt(p[:min(int64(len(p)), next.length)], next.offset)
	s.skip(int64(n))
	return n, unexpected(err)
}

func (s *Section) skip(n int64) {
	for len(s.extents) > 0 && n >= s.extents[0].length {
		n -= s.extents[0].length
		s.extents = s.extents[1:]
	}
	if len(s.extents) > 0 {
		s.extents[0].offset += n
		s.extents[0].length -= n
	}
}

// Close closes the data file.
func (s *Section) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

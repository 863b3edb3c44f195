package blocks

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// Section reads the frames of a run of partitions in one map output.
type Section struct {
	// frames, if it has any, is the whole section. Otherwise the extents of the file are.
	frames  []byte
	file    *os.File
	extents []extent
}

// Folder holds the map outputs of one executor.
type Folder struct {
	// ID tells the folder from all others that one [Reader] reads.
	ID   [2]string
	Open func(file string) (*os.File, error)
}

func (f Folder) section(name Name, lists [][]extent) (s *Section, err error) {
	s = new(Section)
	for _, list := range lists {
		for _, e := range list {
			s.extents = appendExtent(s.extents, e)
		}
	}
	if len(s.extents) > 0 {
		s.file, err = f.Open(name.data())
	}
	return s, err
}

var errIndex = errors.New("the index is damaged")

// index is an open index file.
type index struct {
	file       *os.File
	size       int
	partitions int
}

func (x *index) readHeader() error {
	info, err := x.file.Stat()
	if err != nil {
		return err
	}
	x.size = int(info.Size())
	header, err := x.read(0, indexHeader+entrySize)
	if err != nil || string(header[:len(indexMagic)]) != indexMagic {
		return errIndex
	}
	if version := header[len(indexMagic)]; version != indexVersion {
		return fmt.Errorf("the index has format %d, and this program reads format %d", version, indexVersion)
	}
	x.partitions = (int(le.Uint32(header[indexHeader:])) - indexHeader) / entrySize // The lists follow the last entry.
	return nil
}

func (x *index) read(from, to int) ([]byte, error) {
	if from < 0 || from > to || to > x.size {
		return nil, errIndex
	}
	data := make([]byte, to-from)
	_, err := x.file.ReadAt(data, int64(from))
	return data, unexpected(err)
}

// lists returns the extents of each of partitions first to end-1.
func (x *index) lists(first, end int) ([][]extent, error) {
	entries, err := x.read(indexHeader+first*entrySize, indexHeader+end*entrySize)
	if err != nil || first == end {
		return nil, err
	}
	at := int(le.Uint32(entries))
	encoded, err := x.read(at, int(le.Uint32(entries[len(entries)-entrySize+4:])))
	if err != nil {
		return nil, err
	}
	lists, all := make([][]extent, end-first), make([]extent, 0, len(encoded)/extentSize)
	for i := range lists {
		entry := entries[i*entrySize:]
		size := int(le.Uint32(entry[4:])) - at
		if int(le.Uint32(entry)) != at || size < 0 || size > len(encoded) || size%extentSize != 0 ||
			listChecksum(first+i, encoded[:size]) != le.Uint32(entry[8:]) {
			return nil, errIndex
		}
		for list := encoded[:size]; len(list) > 0; list = list[extentSize:] {
			all = append(all, extent{int64(le.Uint64(list)), int64(le.Uint64(list[8:]))})
		}
		lists[i], all, encoded, at = all, all[len(all):], encoded[size:], at+size
	}
	return lists, nil
}

func length(extents []extent) (n int64) {
	for _, e := range extents {
		n += e.length
	}
	return n
}

// Len returns the number of bytes left to read.
func (s *Section) Len() int64 { return int64(len(s.frames)) + length(s.extents) }

func (s *Section) Read(p []byte) (int, error) {
	if len(s.frames) > 0 {
		n := copy(p, s.frames)
		s.skip(int64(n))
		return n, nil
	}
	if len(s.extents) == 0 {
		return 0, io.EOF
	}
	next := s.extents[0]
	n, err := s.file.ReadAt(p[:min(int64(len(p)), next.length)], next.offset)
	s.skip(int64(n))
	return n, unexpected(err)
}

func (s *Section) skip(n int64) {
	s.frames = s.frames[min(n, int64(len(s.frames))):]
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

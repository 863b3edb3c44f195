package output

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	memoryBytes  = 16 << 20
	segmentBytes = 64 << 20
)

// spool holds output until its turn: in memory while there is little, and beyond that in
// nameless files, each of which goes once its last piece has.
type spool struct {
	inMemory int
	current  *segment
}

type segment struct {
	file   *os.File
	size   int64
	pieces int
}

// piece is in data, or else in a segment.
type piece struct {
	data           []byte
	segment        *segment
	offset, length int64
}

func (s *spool) hold(data []byte) (piece, error) {
	if s.inMemory+len(data) <= memoryBytes {
		s.inMemory += len(data)
		return piece{data: bytes.Clone(data)}, nil
	}
	p, err := s.spill(data)
	if err != nil {
		return p, fmt.Errorf("holding tasks' output until its turn (in $TMPDIR): %w", err)
	}
	return p, nil
}

func (s *spool) spill(data []byte) (piece, error) {
	if s.current == nil || s.current.size >= segmentBytes {
		file, err := os.CreateTemp("", "bobbin-output-")
		if err != nil {
			return piece{}, err
		}
		if err := os.Remove(file.Name()); err != nil {
			return piece{}, errors.Join(err, file.Close())
		}
		s.current = &segment{file: file}
	}
	p := piece{segment: s.current, offset: s.current.size, length: int64(len(data))}
	if _, err := s.current.file.WriteAt(data, p.offset); err != nil {
		return piece{}, err
	}
	s.current.size += p.length
	s.current.pieces++
	return p, nil
}

func (p piece) writeTo(w io.Writer) (err error) {
	if p.segment == nil {
		_, err = w.Write(p.data)
	} else {
		_, err = io.Copy(w, io.NewSectionReader(p.segment.file, p.offset, p.length))
	}
	return err
}

func (s *spool) release(pieces []piece) {
	for _, p := range pieces {
		if s.inMemory -= len(p.data); p.segment == nil {
			continue
		}
		if p.segment.pieces--; p.segment.pieces == 0 {
			_ = p.segment.file.Close()
			if s.current == p.segment {
				s.current = nil
			}
		}
	}
}

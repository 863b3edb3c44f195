// Package blocks stores and moves shuffle data: checksummed, compressed blocks of records,
// the two files of a map output, and a TLS server and client for them.
package blocks

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"unsafe"

	"github.com/klauspost/compress/s2"
)

const (
	// TargetSize is the size at which writers end a block.
	TargetSize = 64 << 10
	// MaxSize bounds a block, and so a record.
	MaxSize = 1 << 30

	// A frame is a header and a payload, which is compressed if it is shorter than the
	// block. The header has a checksum of its own, so a damaged length is never believed.
	headerSize = 20 // payload length, block length, records, payload CRC, header CRC
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksum = errors.New("a block is damaged: its checksum does not match")
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Block is a run of whole encoded records.
type Block struct {
	Data    string
	Records int
}

// Encoder frames blocks. The zero value is ready.
type Encoder struct {
	// skip counts down the blocks to store as they are, after one that did not shrink.
	skip int
}

// Append adds the frame of a block to buf.
func (e *Encoder) Append(buf, data []byte, records int) ([]byte, error) {
	if len(data) > MaxSize {
		return buf, fmt.Errorf("a record takes %d bytes, and the limit is %d", len(data), MaxSize)
	}
	start := len(buf) + headerSize
	buf = slices.Grow(buf, headerSize+s2.MaxEncodedLen(len(data)))
	buf = append(buf[:start], e.compress(buf[start:cap(buf)], data)...)
	header, payload := buf[start-headerSize:start], buf[start:]
	le.PutUint32(header, uint32(len(payload)))
	le.PutUint32(header[4:], uint32(len(data)))
	le.PutUint32(header[8:], uint32(records))
	le.PutUint32(header[12:], checksum(payload))
	le.PutUint32(header[16:], checksum(header[:16]))
	return buf, nil
}

func (e *Encoder) compress(room, data []byte) []byte {
	const worthTrying = 256
	if len(data) < worthTrying {
		return data
	}
	if e.skip > 0 {
		e.skip--
		return data
	}
	if packed := s2.Encode(room, data); len(packed) < len(data)-len(data)/4 {
		return packed
	}
	e.skip = 15
	return data
}

// Decoder reads frames. The zero value is ready.
type Decoder struct {
	// Bytes counts the frames read.
	Bytes int64

	header  [headerSize]byte
	payload []byte
}

// Read returns the next block, in memory of its own, or io.EOF at a clean end.
func (d *Decoder) Read(r io.Reader) (Block, error) {
	header := d.header[:]
	if _, err := io.ReadFull(r, header); err != nil {
		return Block{}, err
	}
	stored, size := int(le.Uint32(header)), int(le.Uint32(header[4:]))
	if le.Uint32(header[16:]) != checksum(header[:16]) || stored > size || size > MaxSize {
		return Block{}, errChecksum
	}
	data := make([]byte, size)
	payload := data
	if stored < size {
		d.payload = slices.Grow(d.payload[:0], stored)
		payload = d.payload[:stored]
	}
	if _, err := io.ReadFull(r, payload); err != nil {
		return Block{}, unexpected(err)
	}
	if le.Uint32(header[12:]) != checksum(payload) {
		return Block{}, errChecksum
	}
	if stored < size {
		if unpacked, err := s2.Decode(data, payload); err != nil || len(unpacked) != size {
			return Block{}, errChecksum
		}
	}
	d.Bytes += int64(headerSize + stored)
	return Block{unsafe.String(unsafe.SliceData(data), size), int(le.Uint32(header[8:]))}, nil
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

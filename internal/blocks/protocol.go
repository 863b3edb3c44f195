package blocks

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// A connection carries one request at a time. The answer has, for each map output asked
// for, a status, a length and that many bytes: frames, or a message that ends the answer.
const (
	protocolVersion = 1

	statusFrames  = 0
	statusRefused = 1
	answerHeader  = 9

	// MaxTasks is the most map outputs in one request.
	MaxTasks = 4096
)

// Request asks for partitions First to End-1 of some map outputs of one executor.
type Request struct {
	Executor   string
	Shuffle    uint64
	First, End int
	Tasks      []int64

	skip int64 // bytes of the first map output that the client already has
}

type requestHeader struct {
	Version    uint8
	NameLength uint16
	Tasks      uint16
	First, End uint32
	Shuffle    uint64
	Skip       int64
}

func (r Request) encode() []byte {
	// Append fails only on types of no fixed size.
	buf, _ := binary.Append(nil, le, requestHeader{
		protocolVersion, uint16(len(r.Executor)), uint16(len(r.Tasks)), uint32(r.First), uint32(r.End), r.Shuffle, r.skip,
	})
	buf, _ = binary.Append(append(buf, r.Executor...), le, r.Tasks)
	return buf
}

func readRequest(r io.Reader) (Request, error) {
	var h requestHeader
	if err := binary.Read(r, le, &h); err != nil {
		return Request{}, err
	}
	if h.Version != protocolVersion {
		return Request{}, fmt.Errorf("the request has shuffle protocol %d, and this server speaks %d", h.Version, protocolVersion)
	}
	if h.Tasks > MaxTasks || h.First > h.End || h.Skip < 0 {
		return Request{}, errors.New("the request is malformed")
	}
	name, tasks := make([]byte, h.NameLength), make([]int64, h.Tasks)
	if _, err := io.ReadFull(r, name); err != nil {
		return Request{}, err
	}
	if err := binary.Read(r, le, tasks); err != nil {
		return Request{}, err
	}
	executor := string(name)
	if !filepath.IsLocal(executor) || strings.ContainsRune(executor, '/') {
		return Request{}, fmt.Errorf("%q is not an executor's name", executor)
	}
	return Request{executor, h.Shuffle, int(h.First), int(h.End), tasks, h.Skip}, nil
}

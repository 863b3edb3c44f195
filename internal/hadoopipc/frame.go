// Package hadoopipc speaks Hadoop IPC, version 9: its frames, its token handshake (SASL
// DIGEST-MD5, with or without privacy) and its credentials files. It knows nothing of YARN.
package hadoopipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	magic      = "hrpc"
	ipcVersion = 9
	// The last byte of a client's greeting says how it means to prove itself.
	greetingBytes = 7
	authSASL      = 0xDF

	protobufKind = 2

	// Call ids with a meaning of their own.
	contextCall = -3
	pingCall    = -4
	saslCall    = -33

	// MaxFrameBytes bounds a call.
	MaxFrameBytes = 4 << 20
	// maxHandshakeBytes bounds a frame from a caller who has proved nothing yet.
	maxHandshakeBytes = 8 << 10
)

var errMalformed = errors.New("the frame is malformed")

// A frame is a run of messages, each after its length.
type frame []byte

// readFrame takes memory only as bytes arrive, so that a length alone costs nothing.
func readFrame(from io.Reader, limitBytes int) (frame, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(from, prefix[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(prefix[:]))
	if size > int64(limitBytes) {
		return nil, fmt.Errorf("%w: it takes %d bytes, and the limit is %d", errMalformed, size, limitBytes)
	}
	var content bytes.Buffer
	_, err := io.CopyN(&content, from, size)
	return content.Bytes(), err
}

// take decodes the frame's next messages.
func (f *frame) take(messages ...proto.Message) error {
	for _, message := range messages {
		data, n := protowire.ConsumeBytes(*f)
		if n < 0 || (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: 32}).Unmarshal(data, message) != nil {
			return errMalformed
		}
		*f = (*f)[n:]
	}
	return nil
}

// encodeFrame returns a frame after its length.
func encodeFrame(messages ...proto.Message) []byte {
	data := make([]byte, 4, 512)
	for _, message := range messages {
		data = protowire.AppendVarint(data, uint64(proto.Size(message)))
		data, _ = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(data, message) // No field is required, and no text is checked.
	}
	binary.BigEndian.PutUint32(data, uint32(len(data)-4))
	return data
}

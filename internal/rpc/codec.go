package rpc

import (
	"context"
	"sync"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// metered tells the codec whom to charge for a message.
type metered struct {
	call    *call
	message any
}

type meteredCodec struct{ encoding.CodecV2 }

func (meteredCodec) Unmarshal(data mem.BufferSlice, into any) error {
	c, message := into.(metered).call, into.(metered).message.(proto.Message)
	encoded := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer encoded.Free()
	weight := encoded.Len() + Weigh(encoded.ReadOnlyData(), message.ProtoReflect().Descriptor())
	if err := c.hold.Grow(weight); err != nil {
		c.refuse(err) // gRPC would call it an internal error.
		return err
	}
	c.latest.Store(int64(prefixBytes + encoded.Len() + weight))
	return proto.Unmarshal(encoded.ReadOnlyData(), message)
}

// Marshal charges for a large reply to a unary call, which gRPC keeps after the call's end until
// the caller has read it. A stream needs no charge: its handler waits for its reader.
func (m meteredCodec) Marshal(message any) (mem.BufferSlice, error) {
	reply, unary := message.(metered)
	if !unary {
		return m.CodecV2.Marshal(message)
	}
	data, err := m.CodecV2.Marshal(reply.message)
	if err != nil || data.Len() <= heavyBytes {
		return data, err
	}
	defer data.Free()
	giveBack, err := reply.call.hold.Reserve(data.Len())
	if err != nil {
		reply.call.refuse(err)
		return nil, err
	}
	giveBack = sync.OnceFunc(giveBack)
	stop := context.AfterFunc(reply.call.connected, giveBack)
	encoded := data.Materialize()
	return mem.BufferSlice{mem.NewBuffer(&encoded, onFree(func() { stop(); giveBack() }))}, nil
}

// onFree is a pool that only hears when gRPC is done with a buffer.
type onFree func()

func (onFree) Get(length int) *[]byte { return new(make([]byte, length)) }
func (f onFree) Put(*[]byte)          { f() }

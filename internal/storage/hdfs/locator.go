package hdfs

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

const (
	// greeting is Hadoop IPC's: version 9, the default service class, no SASL.
	greeting       = "hrpc\x09\x00\x00"
	clientProtocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol"
	contextCallID  = -3
	maxResponse    = 128 << 20
)

// locator asks the name node where blocks are, the one call that the client library keeps to
// itself. It makes the library's own message types, found by name.
type locator struct {
	addresses []string
	user      string

	mu       sync.Mutex
	conn     net.Conn
	next     int // index of the address to use
	clientID [16]byte
	calls    int
}

// message is a protobuf type's name and its fields.
type message struct {
	name   protoreflect.FullName
	fields fields
}

type fields = map[string]any

func (l *locator) blocks(ctx context.Context, name string) (blocks []storage.Block, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// One more try than there are name nodes, as an idle connection may have been dropped.
	for range len(l.addresses) + 1 {
		if blocks, err = l.ask(ctx, name); err == nil {
			return blocks, nil
		}
		l.hangUp()
		l.next = (l.next + 1) % len(l.addresses)
	}
	return nil, err
}

func (l *locator) ask(ctx context.Context, name string) ([]storage.Block, error) {
	if err := l.dial(ctx); err != nil {
		return nil, err
	}
	l.calls++
	err := l.send(l.calls,
		message{"hadoop.common.RequestHeaderProto", fields{"methodName": "getBlockLocations", "declaringClassProtocolName": clientProtocol, "clientProtocolVersion": 1}},
		message{"hadoop.hdfs.GetBlockLocationsRequestProto", fields{"src": name, "offset": 0, "length": math.MaxInt64}})
	if err != nil {
		return nil, err
	}
	frame, err := l.receive()
	if err != nil {
		return nil, err
	}
	header, err := next[struct{ Status, ExceptionClassName string }](frame, "hadoop.common.RpcResponseHeaderProto")
	if err != nil {
		return nil, err
	} else if header.Status != "SUCCESS" {
		return nil, errors.New(header.ExceptionClassName)
	}
	response, err := next[locations](frame, "hadoop.hdfs.GetBlockLocationsResponseProto")
	return response.blocks(), err
}

type locations struct {
	Locations struct {
		Blocks []struct {
			Offset int64 `json:",string"`
			B      struct {
				NumBytes int64 `json:",string"`
			}
			Locs []struct {
				ID struct{ HostName, IPAddr string }
			}
		}
	}
}

// blocks gives each host by name and by address, as a node may advertise either.
func (l locations) blocks() (blocks []storage.Block) {
	for _, located := range l.Locations.Blocks {
		var hosts []string
		for _, node := range located.Locs {
			hosts = append(hosts, node.ID.HostName, node.ID.IPAddr)
		}
		slices.Sort(hosts)
		blocks = append(blocks, storage.Block{Offset: located.Offset, Size: located.B.NumBytes, Hosts: slices.Compact(hosts)})
	}
	return blocks
}

func (l *locator) dial(ctx context.Context) (err error) {
	if l.conn != nil {
		return ctx.Err()
	}
	if l.conn, err = dialer.DialContext(ctx, "tcp", l.addresses[l.next]); err != nil {
		return err
	}
	rand.Read(l.clientID[:])
	if _, err := io.WriteString(l.conn, greeting); err != nil {
		return err
	}
	return l.send(contextCallID, message{"hadoop.common.IpcConnectionContextProto", fields{"protocol": clientProtocol, "userInfo": fields{"effectiveUser": l.user}}})
}

func (l *locator) send(callID int, body ...message) error {
	header := message{"hadoop.common.RpcRequestHeaderProto", fields{"rpcKind": "RPC_PROTOCOL_BUFFER", "rpcOp": "RPC_FINAL_PACKET", "callId": callID, "clientId": l.clientID[:]}}
	frame := bytes.NewBuffer(make([]byte, 4))
	for _, m := range append([]message{header}, body...) {
		if err := m.writeTo(frame); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(frame.Bytes(), uint32(frame.Len()-4))
	_ = l.conn.SetDeadline(time.Now().Add(ioTimeout))
	_, err := frame.WriteTo(l.conn)
	return err
}

func (l *locator) receive() (*bytes.Buffer, error) {
	var size uint32
	if err := binary.Read(l.conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxResponse {
		return nil, fmt.Errorf("the name node's answer has %d bytes, past the limit of %d", size, maxResponse)
	}
	var frame bytes.Buffer
	_, err := io.CopyN(&frame, l.conn, int64(size))
	return &frame, err
}

func (m message) writeTo(w io.Writer) error {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(m.name)
	if err != nil {
		return err
	}
	text, err := json.Marshal(m.fields)
	if err != nil {
		return err
	}
	value := kind.New().Interface()
	if err := protojson.Unmarshal(text, value); err != nil {
		return err
	}
	_, err = protodelim.MarshalTo(w, value)
	return err
}

// next takes a message from a frame, and returns the fields of it that T has.
func next[T any](frame *bytes.Buffer, name protoreflect.FullName) (wanted T, err error) {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(name)
	if err != nil {
		return wanted, err
	}
	value := kind.New().Interface()
	if err := (protodelim.UnmarshalOptions{MaxSize: maxResponse}).UnmarshalFrom(frame, value); err != nil {
		return wanted, err
	}
	text, err := protojson.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &wanted)
	}
	return wanted, err
}

func (l *locator) hangUp() {
	if l.conn != nil {
		l.conn.Close()
		l.conn = nil
	}
}

func (l *locator) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hangUp()
}

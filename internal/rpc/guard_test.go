package rpc

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// replyBytes is more than a caller takes in without reading.
const replyBytes = 3 * streamWindowBytes

func startGuard(t *testing.T) (*Guard, string) {
	g := NewGuard(insecure.NewCredentials(), func(context.Context, string) (string, error) { return "alice", nil })
	service := health.NewServer()
	service.SetServingStatus(string(make([]byte, replyBytes)), grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(g, service)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go g.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(g.Stop)
	return g, listener.Addr().String()
}

func awaitEmpty(t *testing.T, g *Guard) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if held, accounts := g.budget.usage(); held+accounts == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%d bytes are still held", held)
		}
	}
}

func (b *Budget) usage() (held, accounts int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.held, len(b.accounts)
}

func TestAGuardChargesACallUntilItEndsHoweverItEnds(t *testing.T) {
	g, address := startGuard(t)
	conn, err := Dial(address, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	caller, large := grpc_health_v1.NewHealthClient(conn), &grpc_health_v1.HealthCheckRequest{Service: string(make([]byte, 1<<20))}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	watch, err := caller.Watch(ctx, large)
	if err == nil {
		_, err = watch.Recv()
	}
	if held, _ := g.budget.usage(); err != nil || held < 3<<20 || held > 3<<20+4096 {
		t.Errorf("%v, with %d held for the message as it came, its copy and its decoded form", err, held)
	}
	_, _ = caller.Check(ctx, large)
	_ = conn.Invoke(ctx, "/no.such/Method", large, large)
	_, _ = caller.Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: string(make([]byte, MaxRequestBytes))})
	cancel()
	awaitEmpty(t, g)
}

func TestRepliesThatAreNotReadAreChargedUntilTheirConnectionEnds(t *testing.T) {
	g, address := startGuard(t)
	conn, err := Dial(address, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	request, list := new(grpc_health_v1.HealthListRequest), grpc_health_v1.Health_List_FullMethodName
	for range 2 * callerBytes / replyBytes {
		if err := conn.Invoke(t.Context(), list, request, new(grpc_health_v1.HealthListResponse)); err != nil {
			t.Fatal("replies that are read:", err)
		}
	}
	for range callerBytes / replyBytes {
		unread, err := conn.NewStream(t.Context(), &grpc.StreamDesc{}, list)
		if err != nil || unread.SendMsg(request) != nil {
			t.Fatal(err)
		}
		_, _ = unread.Header() // It comes with the reply.
	}
	if err := conn.Invoke(t.Context(), list, request, request); status.Code(err) != codes.Unavailable {
		t.Errorf("one more: %v", err)
	}
	conn.Close()
	awaitEmpty(t, g)
}

func TestTheOldestStrangerMakesRoom(t *testing.T) {
	g := new(Guard)
	var far []net.Conn
	for range maxStrangers + 1 {
		near, other := net.Pipe()
		g.noteStranger(&meteredConn{}, near)
		far = append(far, other)
	}
	if _, err := far[0].Read(make([]byte, 1)); err != io.EOF || g.strangers.Len() != maxStrangers { //nolint:errorlint // A pipe's own.
		t.Errorf("%v, with %d strangers", err, g.strangers.Len())
	}
}

func FuzzFramesAreFollowedHoweverTheyAreCut(f *testing.F) {
	f.Add([]byte("\x00\x00\x02\x00\x00\x00\x00\x00\x01ab\x00\x00\x00\x04\x00\x00\x00\x00\x00\x00\x00\x01\x00\x01\x80\x00\x00\x01c"), uint8(3))
	f.Fuzz(func(t *testing.T, frames []byte, piece uint8) {
		charged := func(piece int) int {
			budget := new(Budget)
			hold, _ := open(t, budget, "alice", 0)
			conn := &meteredConn{Conn: readerConn{Reader: bytes.NewReader(frames)}}
			conn.calls.Store(uint32(1), &call{hold: hold})
			for err := error(nil); err == nil; {
				_, err = conn.Read(make([]byte, piece))
			}
			return budget.held
		}
		if whole, cut := charged(len(frames)+1), charged(int(piece)+1); whole != cut {
			t.Errorf("%d bytes are charged when it is read whole, and %d in pieces", whole, cut)
		}
	})
}

type readerConn struct {
	net.Conn
	Reader io.Reader
}

func (c readerConn) Read(into []byte) (int, error) { return c.Reader.Read(into) }

func FuzzWeighCountsEveryDecodedValue(f *testing.F) {
	f.Add(bytes.Repeat([]byte("\x0a\x00"), 100))
	f.Add([]byte("\x0a\x06\x32\x04\x0a\x00\x0a\x00"))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		list := new(structpb.ListValue)
		weight := Weigh(encoded, list.ProtoReflect().Descriptor())
		if proto.Unmarshal(encoded, list) == nil && weight < len(encoded)+messageBytes*len(list.Values) {
			t.Errorf("%d values weigh %d", len(list.Values), weight)
		}
	})
}

package hadoopipc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/ipcpb"
)

var alice = &Token{Identifier: []byte("alice"), Password: []byte("secret of alice")}

type nameKey struct{}

// newServer has one method, which returns its request with the caller's name in it.
func newServer(patience time.Duration) *Server {
	return &Server{
		Log: slog.New(slog.DiscardHandler), Patience: patience,
		Identify: func(ctx context.Context, identifier []byte) ([]byte, context.Context, error) {
			return append([]byte("secret of "), identifier...), context.WithValue(ctx, nameKey{}, string(identifier)), nil
		},
		Protocols: map[string]map[string]Method{"test": {"echo": Handle(func(ctx context.Context, request *Token) (*Token, error) {
			if request.GetKind() != "" {
				return nil, Throw(request.GetKind(), "as asked")
			}
			request.Service = new(ctx.Value(nameKey{}).(string))
			return request, nil
		})}},
	}
}

// public listens on loopback, and claims not to.
type public struct{ net.Listener }

func (public) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

// serve returns a function that dials the server.
func serve(t *testing.T, server *Server, asPublic bool) func() net.Conn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	if asPublic {
		listener = public{listener}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		server.Serve(t.Context(), listener)
	}()
	t.Cleanup(func() { <-done })
	return func() net.Conn {
		socket, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { socket.Close() })
		_ = socket.SetDeadline(time.Now().Add(time.Minute))
		return socket
	}
}

func connect(t *testing.T, socket net.Conn, private bool) *Client {
	t.Helper()
	c, err := NewClient(socket, alice, private)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func echo(t *testing.T, c *Client, data []byte) {
	t.Helper()
	reply := new(Token)
	if err := c.Call("test", "echo", &Token{Identifier: data}, reply); err != nil || !bytes.Equal(reply.GetIdentifier(), data) || reply.GetService() != "alice" {
		t.Fatalf("got %d bytes for %q: %v", len(reply.GetIdentifier()), reply.GetService(), err)
	}
}

// tap records what crosses a socket, and may damage what is written.
type tap struct {
	net.Conn
	seen   bytes.Buffer
	damage bool
}

func (c *tap) Read(data []byte) (int, error) { return io.TeeReader(c.Conn, &c.seen).Read(data) }

func (c *tap) Write(data []byte) (int, error) {
	if c.seen.Write(data); c.damage {
		damaged := bytes.Clone(data)
		damaged[len(damaged)-20] ^= 1
		return c.Conn.Write(damaged)
	}
	return c.Conn.Write(data)
}

func TestCallsArePrivateOnlyIfAgreed(t *testing.T) {
	dial := serve(t, newServer(0), false)
	for _, private := range []bool{false, true} {
		wire := &tap{Conn: dial()}
		c := connect(t, wire, private)
		for _, size := range []int{1, 1000, 200_000} {
			echo(t, c, bytes.Repeat([]byte("needle"), size))
		}
		if bytes.Contains(wire.seen.Bytes(), []byte("needle")) == private || bytes.Contains(wire.seen.Bytes(), alice.GetPassword()) {
			t.Errorf("with privacy %t, the wrong things were on the wire", private)
		}
	}
}

func TestFailedCallsLeaveTheConnectionOpen(t *testing.T) {
	c := connect(t, serve(t, newServer(0), false)(), true)
	for want, call := range map[string][2]string{noSuchMethod: {"test", "other"}, noSuchProtocol: {"other", "echo"}, Standby: {"test", "echo"}} {
		if err := c.Call(call[0], call[1], &Token{Kind: new(Standby)}, new(Token)); ClassOf(err) != want {
			t.Errorf("%v: got %s: %v", call, ClassOf(err), err)
		}
	}
	if err := c.Call("test", "other", alice, new(Token)); ClassOf(err) != unsupported {
		t.Errorf("a client that tries again got %s", ClassOf(err))
	}
	echo(t, c, nil)
}

func TestRefusals(t *testing.T) {
	dial := serve(t, newServer(0), true)
	if _, err := NewClient(dial(), alice, false); ClassOf(err) != AccessControl || !strings.Contains(err.Error(), "privacy") {
		t.Errorf("no privacy off loopback: %v", err)
	}
	if _, err := NewClient(dial(), &Token{Identifier: alice.Identifier, Password: []byte("guess")}, true); ClassOf(err) != InvalidToken {
		t.Errorf("a wrong password: %v", err)
	}
	for greeting, want := range map[string]string{"hrpc\x09\x00\x00": "bobbin hadoop-config", "hrpc\x08\x00\xdf": "version 9"} {
		socket := dial()
		_, _ = socket.Write([]byte(greeting))
		if err := (&Client{stream: socket}).Call("test", "echo", alice, new(Token)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", greeting, err)
		}
	}
	echo(t, connect(t, dial(), true), nil)
}

func TestRecordedHandshakeIsNoUseAgain(t *testing.T) {
	dial := serve(t, newServer(0), false)
	var sent bytes.Buffer
	socket := dial()
	if err := (&Client{stream: duplex{socket, io.MultiWriter(socket, &sent)}}).handshake(alice, false); err != nil {
		t.Fatal(err)
	}
	again := dial()
	_, _ = again.Write(sent.Bytes())
	if reply, _ := io.ReadAll(again); !bytes.Contains(reply, []byte(InvalidToken)) {
		t.Errorf("got %q", reply)
	}
}

func awaitClose(t *testing.T, socket net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, socket); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection stayed open")
	}
}

func TestBadInputClosesItsOwnConnection(t *testing.T) {
	length := func(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }
	greeting := []byte("hrpc\x09\x00\xdf")
	for name, bad := range map[string]struct {
		proved, stalls bool
		data           []byte
	}{
		"another protocol":    {data: []byte("GET / HTTP/1.1\r\n\r\n")},
		"silence":             {stalls: true},
		"oversized handshake": {data: append(greeting, length(maxHandshakeBytes+1)...)},
		"oversized call":      {proved: true, data: length(MaxFrameBytes + 1)},
		"negative length":     {proved: true, data: length(1 << 31)},
		"stalled call":        {proved: true, stalls: true, data: append(length(MaxFrameBytes), 1)},
		"garbage":             {proved: true, data: append(length(3), 0xff, 0xff, 0xff)},
		"no request": {proved: true, data: encodeFrame(
			&ipcpb.CallHeader{Kind: new(int32(protobufKind)), CallId: new(int32(1))}, &ipcpb.MethodHeader{Protocol: new("test"), Method: new("echo")})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			patience := time.Hour
			if bad.stalls {
				patience = 3 * time.Second
			}
			dial := serve(t, newServer(patience), false)
			good, socket := connect(t, dial(), true), dial()
			if bad.proved {
				connect(t, socket, false)
			}
			_, _ = socket.Write(bad.data)
			awaitClose(t, socket)
			echo(t, good, nil)
		})
	}
}

func TestAlteredCallIsRefused(t *testing.T) {
	wire := &tap{Conn: serve(t, newServer(0), false)()}
	c := connect(t, wire, true)
	wire.damage = true
	if err := c.Call("test", "echo", alice, new(Token)); err == nil || !strings.Contains(err.Error(), "seal") {
		t.Errorf("got %v", err)
	}
	awaitClose(t, wire)
}

func TestIdleStrangersMakeWay(t *testing.T) {
	dial := serve(t, newServer(time.Hour), false)
	early, oldest := connect(t, dial(), true), dial()
	echo(t, early, nil)
	for range maxStrangers {
		dial()
	}
	awaitClose(t, oldest)
	echo(t, connect(t, dial(), true), nil)
	echo(t, early, nil)
}

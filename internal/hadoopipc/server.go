package hadoopipc

import (
	"bufio"
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/ipcpb"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
)

const (
	// A connection that has yet to prove itself makes way for a newer one, so that idle
	// strangers cannot shut the port.
	maxStrangers   = 1024
	maxConnections = 16 << 10
	// callsPerConnection bounds those in progress. Further ones wait in the socket.
	callsPerConnection = 8
	// Decoding can take many times a frame's size, so large calls take turns across the server.
	largeCallBytes = 64 << 10
	largeCalls     = 2
	// frameCopies counts a frame sealed and unsealed, each in a buffer that grew by doubling.
	frameCopies = 4

	defaultPatience = 30 * time.Second
	// Clients close an idle connection after 10 s, and ping each minute while they wait.
	idlePatiences = 10
)

// Method answers one kind of call.
type Method func(ctx context.Context, decode func(proto.Message) error) (proto.Message, error)

// Handle makes a Method of a typed function.
func Handle[Request any, P interface {
	*Request
	proto.Message
}, Reply proto.Message](f func(context.Context, P) (Reply, error)) Method {
	return func(ctx context.Context, decode func(proto.Message) error) (proto.Message, error) {
		request := P(new(Request))
		if err := decode(request); err != nil {
			return nil, err
		}
		return f(ctx, request)
	}
}

// Server answers callers who hold a token, and nobody else. Unless it listens on loopback
// alone, it insists on privacy.
type Server struct {
	// Identify returns the password of a token, and the context for its holder's calls. The
	// caller has proved nothing yet, so an error must give nothing away.
	Identify func(ctx context.Context, identifier []byte) (password []byte, holder context.Context, err error)
	// Protocols holds the methods, by protocol and name.
	Protocols map[string]map[string]Method
	// Patience bounds a handshake, and the passage of one frame. The default is 30s.
	Patience time.Duration
	Log      *slog.Logger

	largeTurns chan struct{}
	budget     rpc.Budget

	mu        sync.Mutex
	open      int
	strangers list.List // of net.Conn, oldest first
}

type callerKey struct{}

// WithCaller is for Identify to say whose share of the memory a holder's calls take.
func WithCaller(holder context.Context, name string) context.Context {
	return context.WithValue(holder, callerKey{}, name)
}

// Serve returns once ctx has ended and the listener and its connections are closed.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	if s.Patience == 0 {
		s.Patience = defaultPatience
	}
	s.largeTurns = make(chan struct{}, largeCalls)
	address, _ := listener.Addr().(*net.TCPAddr)
	loopback := address != nil && address.IP.IsLoopback()
	var connections sync.WaitGroup
	defer connections.Wait()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // Out of descriptors, most likely.
			continue
		}
		if place := s.admit(socket); place != nil {
			connections.Go(func() { s.serve(ctx, socket, place, loopback) })
		}
	}
}

func (s *Server) admit(socket net.Conn) *list.Element {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == maxConnections {
		socket.Close()
		return nil
	}
	if s.strangers.Len() == maxStrangers {
		s.strangers.Remove(s.strangers.Front()).(net.Conn).Close()
	}
	s.open++
	return s.strangers.PushBack(socket)
}

// connection is the server's end of one socket.
type connection struct {
	server     *Server
	socket     net.Conn
	meter      *rpc.MeteredReader
	buffer     *bufio.Reader
	mayBePlain bool
	// lastUnknown is the latest method that was called in vain.
	lastUnknown atomic.Pointer[string]

	writing sync.Mutex
	stream  io.ReadWriter // the socket, or the sealed stream within it
}

type duplex struct {
	io.Reader
	io.Writer
}

func (s *Server) serve(ctx context.Context, socket net.Conn, place *list.Element, mayBePlain bool) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { socket.Close() })
	meter := &rpc.MeteredReader{Reader: socket, Cost: frameCopies}
	c := &connection{server: s, socket: socket, meter: meter, buffer: bufio.NewReader(meter), mayBePlain: mayBePlain}
	c.stream = duplex{c.buffer, socket}
	c.allow(s.Patience)
	holder, err := c.handshake(ctx)
	s.mu.Lock()
	s.strangers.Remove(place)
	s.mu.Unlock()
	if err == nil {
		err = c.answerCalls(holder)
	}
	if ClassOf(err) != "" || errors.Is(err, errMalformed) {
		s.Log.Debug("Hadoop connection refused", "from", socket.RemoteAddr(), "cause", err)
		c.refuse(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open--
}

// allow sets the time for what is read next. If the socket is closed, that read says so.
func (c *connection) allow(d time.Duration) { _ = c.socket.SetReadDeadline(time.Now().Add(d)) }

// refuse gives the reason for ending the connection, then lets the client finish writing:
// closing on unread bytes would reset the socket, and lose the reason.
func (c *connection) refuse(reason error) {
	if c.send(failureHeader(saslHeader(), ipcpb.ReplyHeader_FATAL, reason)) == nil {
		c.allow(time.Second)
		_, _ = io.CopyN(io.Discard, c.socket, MaxFrameBytes)
	}
}

// evict ends a connection whose calls take too much memory. Clients call again.
func (c *connection) evict(why error) {
	_ = c.send(failureHeader(saslHeader(), ipcpb.ReplyHeader_FATAL, Throw("java.io.IOException", "%v", rpc.Plain(why)))) // It is closed either way.
	c.socket.Close()
}

func (c *connection) send(messages ...proto.Message) error {
	data := encodeFrame(messages...)
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.server.Patience)) // The write reports a closed socket.
	_, err := c.stream.Write(data)
	return err
}

func (c *connection) answerCalls(ctx context.Context) (err error) {
	caller, _ := ctx.Value(callerKey{}).(string)
	if c.meter.Hold, err = c.server.budget.Open(caller, func(why error) { go c.evict(why) }); err != nil {
		return err
	}
	hold := c.meter.Hold
	defer hold.Release()
	var calls sync.WaitGroup
	defer calls.Wait()
	slots := make(chan struct{}, callsPerConnection)
	for {
		c.allow(idlePatiences * c.server.Patience)
		// A frame's time runs from its first byte, be that on the socket or already unsealed.
		if sealed, _ := c.stream.(*sealedStream); sealed == nil || len(sealed.unread) == 0 {
			if _, err := c.buffer.Peek(1); err != nil {
				return err
			}
		}
		c.allow(c.server.Patience)
		f, err := readFrame(c.stream, MaxFrameBytes)
		if err != nil {
			return err
		}
		held := c.meter.Charged()
		header, method := new(ipcpb.CallHeader), new(ipcpb.MethodHeader)
		if err := f.take(header); err != nil {
			return err
		}
		// The context holds a claimed user name, which we never believe.
		if id := header.GetCallId(); id == contextCall || id == pingCall {
			hold.Shrink(held)
			continue
		}
		if header.GetCallId() < 0 || header.GetKind() != protobufKind || f.take(method) != nil {
			return errMalformed
		}
		slots <- struct{}{}
		calls.Go(func() {
			defer func() { <-slots }()
			defer hold.Shrink(held)
			if c.answer(ctx, header, method, f) != nil {
				c.socket.Close()
			}
		})
	}
}

func (c *connection) call(ctx context.Context, method Method, f frame) (proto.Message, error) {
	if len(f) > largeCallBytes {
		c.server.largeTurns <- struct{}{}
		defer func() { <-c.server.largeTurns }()
	}
	var held int
	defer func() { c.meter.Hold.Shrink(held) }()
	return method(ctx, func(request proto.Message) error {
		encoded, _ := protowire.ConsumeBytes(f)
		weight := rpc.Weigh(encoded, request.ProtoReflect().Descriptor())
		if err := c.meter.Hold.Grow(weight); err != nil {
			return err
		}
		held += weight
		return f.take(request)
	})
}

// unknownMethod gives Hadoop's own answer first. A client that is set up for failover takes that
// for a network fault, and would try for a quarter of an hour, so a repeat gets one that is final.
func (c *connection) unknownMethod(name *ipcpb.MethodHeader) error {
	class, method := noSuchMethod, fmt.Sprintf("%.200s", name.GetMethod())
	if last := c.lastUnknown.Swap(&method); last != nil && *last == method {
		class = unsupported
	}
	return Throw(class, "Bobbin has no such method: %s of %s", method, name.GetProtocol())
}

// answer fails if the connection should end.
func (c *connection) answer(ctx context.Context, header *ipcpb.CallHeader, name *ipcpb.MethodHeader, f frame) error {
	var reply proto.Message
	var err error
	switch methods := c.server.Protocols[name.GetProtocol()]; {
	case methods == nil:
		err = Throw(noSuchProtocol, "Unknown protocol: %.200s", name.GetProtocol())
	case methods[name.GetMethod()] == nil:
		err = c.unknownMethod(name)
	default:
		reply, err = c.call(ctx, methods[name.GetMethod()], f)
	}
	switch {
	case err == nil:
		return c.send(replyHeader(header, ipcpb.ReplyHeader_OK), reply)
	case errors.Is(err, errMalformed):
		return errors.Join(err, c.send(failureHeader(header, ipcpb.ReplyHeader_FATAL, err)))
	default:
		return c.send(failureHeader(header, ipcpb.ReplyHeader_FAILED, err))
	}
}

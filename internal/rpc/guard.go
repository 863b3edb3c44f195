package rpc

import (
	"cmp"
	"container/list"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

// MaxRequestBytes bounds one message to a [Guard].
const MaxRequestBytes = 16 << 20

const (
	maxHeaderBytes     = 16 << 10
	guardedWindowBytes = 2 << 20
	prefixBytes        = 5 // Before each message.
)

// Identify names a caller from a call's headers, or refuses the call. It must not block.
type Identify func(ctx context.Context, method string) (caller string, err error)

// Guard is a server for a port that anyone can reach. It reads no message of a caller that it
// cannot identify, and keeps the messages of the others within a [Budget].
type Guard struct {
	*grpc.Server
	identify    Identify
	budget      Budget
	connections atomic.Int64

	mu        sync.Mutex
	strangers list.List // Of net.Conn.
}

// NewGuard returns a guard with no services yet.
func NewGuard(security credentials.TransportCredentials, identify Identify, options ...grpc.ServerOption) *Guard {
	g := &Guard{identify: identify}
	g.Server = NewServer(nil, append([]grpc.ServerOption{
		grpc.Creds(meteredCredentials{security, g}),
		grpc.ReadBufferSize(0),
		grpc.InTapHandle(g.admit),
		grpc.ChainStreamInterceptor(serveStream),
		grpc.ForceServerCodecV2(meteredCodec{encoding.GetCodecV2(grpcproto.Name)}),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxRecvMsgSize(MaxRequestBytes),
		grpc.StaticStreamWindowSize(guardedWindowBytes),
	}, options...)...)
	return g
}

// Connections counts those that are open.
func (g *Guard) Connections() int { return int(g.connections.Load()) }

// RegisterService implements grpc.ServiceRegistrar. It wraps the unary methods itself, since
// their interceptors run only once the message has been decoded.
func (g *Guard) RegisterService(service *grpc.ServiceDesc, implementation any) {
	wrapped := *service
	wrapped.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		wrapped.Methods[i].Handler = func(server any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (reply any, err error) {
			err = serve(ctx, func(c *call) error {
				reply, err = method.Handler(server, ctx, func(message any) error { return decode(metered{c, message}) }, interceptor)
				reply = metered{c, reply}
				return err
			})
			return reply, err
		}
	}
	g.Server.RegisterService(&wrapped, implementation)
}

// call lasts until its stream has ended and its handler, if it got one, has returned.
type call struct {
	hold      *Hold
	connected context.Context
	// latest is what the last message to be decoded holds.
	latest atomic.Int64

	mu             sync.Mutex
	refusal        error
	stream         statusWriter // Set once the handler has begun.
	running, ended bool
}

// statusWriter is gRPC's own stream. Nothing else can give a reason to a call whose handler is waiting for a message.
type statusWriter interface{ WriteStatus(*status.Status) error }

type callKey struct{}

// admit runs on the connection's reader, just after a call's headers.
func (g *Guard) admit(ctx context.Context, info *tap.Info) (context.Context, error) {
	caller, err := g.identify(ctx, info.FullMethodName)
	if err != nil {
		return ctx, err
	}
	from, _ := peer.FromContext(ctx)
	conn := from.LocalAddr.(meteredAddr).conn
	if !conn.admitted {
		conn.admitted = true
		g.forgetStranger(conn)
	}
	c, stream, headerBytes := &call{connected: conn.connected}, conn.stream, 0
	if c.hold, err = g.budget.Open(caller, func(why error) { go c.refuse(why) }); err != nil { // This goroutine may hold the connection's lock.
		return ctx, err
	}
	for key, values := range info.Header {
		for _, value := range values {
			headerBytes += itemBytes + len(key) + len(value)
		}
	}
	if err := c.hold.Grow(headerBytes); err != nil {
		c.hold.Release()
		return ctx, err
	}
	conn.calls.Store(stream, c)
	context.AfterFunc(ctx, func() {
		conn.calls.Delete(stream)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.ended = true; !c.running {
			c.hold.Release()
		}
	})
	return context.WithValue(ctx, callKey{}, c), nil
}

func (c *call) refuse(why error) {
	c.mu.Lock()
	stream := c.stream
	c.refusal = why
	c.mu.Unlock()
	if stream != nil {
		_ = stream.WriteStatus(status.Convert(why)) // It fails only for a caller that has gone.
	}
}

func serve(ctx context.Context, handle func(*call) error) error {
	c := ctx.Value(callKey{}).(*call)
	c.mu.Lock()
	if c.ended || c.refusal != nil {
		defer c.mu.Unlock()
		return cmp.Or(c.refusal, errReleased)
	}
	c.stream, c.running = grpc.ServerTransportStreamFromContext(ctx).(statusWriter), true
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.running = false; c.ended {
			c.hold.Release()
		}
	}()
	return handle(c)
}

func serveStream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return serve(stream.Context(), func(c *call) error { return handler(service, meteredStream{stream, c}) })
}

type meteredStream struct {
	grpc.ServerStream
	call *call
}

// RecvMsg takes it that the handler is done with the message before.
func (s meteredStream) RecvMsg(message any) error {
	s.call.hold.Shrink(int(s.call.latest.Swap(0)))
	return s.ServerStream.RecvMsg(metered{s.call, message})
}

// Heavy reports whether a stream's latest message is large. A handler must then be done with it
// before it receives the next, or the memory goes uncounted.
func Heavy(ctx context.Context) bool {
	c, guarded := ctx.Value(callKey{}).(*call)
	return guarded && c.latest.Load() > heavyBytes
}

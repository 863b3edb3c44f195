// Package rpc holds the gRPC settings that all of Bobbin's servers and clients share.
package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

// MaxMessageBytes bounds one message in either direction.
const MaxMessageBytes = 64 << 20

const (
	streamWindowBytes     = 4 << 20
	connectionWindowBytes = 16 << 20
	maxStreams            = 4096
	handshakeTimeout      = 20 * time.Second
	pingInterval          = 10 * time.Second // The least that gRPC allows a client.
	pingTimeout           = 5 * time.Second
)

// NewServer returns a server that speaks TLS. Later options override the defaults.
func NewServer(config *tls.Config, options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.Creds(credentials.NewTLS(config)),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.ReadBufferSize(0), // TLS has one already, and a leader has thousands of connections.
		grpc.MaxRecvMsgSize(MaxMessageBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.StaticConnWindowSize(connectionWindowBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * pingInterval, Timeout: 2 * pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
	}, options...)...)
}

// Dial returns a connection to host:port, which is opened on first use and reopened
// promptly after a failure. It never goes through an HTTP proxy.
func Dial(address string, config *tls.Config, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessageBytes), grpc.MaxCallSendMsgSize(MaxMessageBytes)),
		grpc.WithStaticStreamWindowSize(streamWindowBytes),
		grpc.WithStaticConnWindowSize(connectionWindowBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: handshakeTimeout,
		}),
	}, options...)...)
}

// Plain strips "rpc error: code = ... desc =" from the text of a status error, for people
// to read. status.Code still works on the result. Any other error comes back as it is.
func Plain(err error) error {
	if carrier, ok := err.(interface{ GRPCStatus() *status.Status }); ok { //nolint:errorlint // A wrapped error has text of its own to keep.
		return plainError{carrier.GRPCStatus()}
	}
	return err
}

type plainError struct{ status *status.Status }

func (e plainError) Error() string              { return e.status.Message() }
func (e plainError) GRPCStatus() *status.Status { return e.status }

// Is lets callers test for the end of their context without knowing that gRPC saw it first.
func (e plainError) Is(target error) bool {
	ended := errors.Is(target, context.Canceled) || errors.Is(target, context.DeadlineExceeded)
	return ended && status.FromContextError(target).Code() == e.status.Code()
}

// WithContext returns a view of a stream whose handler sees ctx.
func WithContext(ctx context.Context, stream grpc.ServerStream) grpc.ServerStream {
	return contextStream{stream, ctx}
}

type contextStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s contextStream) Context() context.Context { return s.ctx }

// Middleware runs around a call of either kind. It calls next, or refuses the call.
type Middleware func(ctx context.Context, method string, next func(context.Context) error) error

// Options installs the middleware on a server, inside any that was given before it.
func (m Middleware) Options() []grpc.ServerOption {
	unary := func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
		err = m(ctx, info.FullMethod, func(ctx context.Context) error {
			reply, err = handler(ctx, request)
			return err
		})
		return reply, err
	}
	streaming := func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return m(stream.Context(), info.FullMethod, func(ctx context.Context) error {
			return handler(service, WithContext(ctx, stream))
		})
	}
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(unary), grpc.ChainStreamInterceptor(streaming)}
}

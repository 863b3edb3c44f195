package client

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
)

// connectWait is how long one manager may keep the client from trying the next. The
// connection goes on opening meanwhile.
const connectWait = time.Second

var (
	errClosed = errors.New("the client is closed")
	errSilent = errors.New("timed out")
)

// manager is the connection to one resource manager.
type manager struct {
	address string
	conn    *grpc.ClientConn
	// failure is why the connection last failed to open, which gRPC tells only as text.
	failure atomic.Pointer[error]
	vigil   vigil
}

func (c *Client) manager(address string) (*manager, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errClosed
	}
	if m := c.managers[address]; m != nil {
		return m, nil
	}
	m := &manager{address: address}
	options := []grpc.DialOption{
		grpc.WithContextDialer(m.dial),
		grpc.WithTransportCredentials(notingCredentials{credentials.NewTLS(c.config.TLS), m}),
	}
	if c.config.Token != "" {
		options = append(options, grpc.WithPerRPCCredentials(auth.Bearer(c.config.Token)))
	}
	var err error
	if m.conn, err = rpc.Dial(address, c.config.TLS, options...); err != nil {
		return nil, err
	}
	c.managers[address] = m
	return m, nil
}

func (m *manager) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		m.failure.Store(&failed.Err)
	} else if err == nil {
		m.vigil.socket.Store(&conn)
	}
	return conn, err
}

// connect waits until the connection is open.
func (m *manager) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectWait)
	defer cancel()
	for {
		state := m.conn.GetState()
		if state == connectivity.Ready {
			return nil
		}
		m.conn.Connect()
		if state == connectivity.TransientFailure || state == connectivity.Shutdown || !m.conn.WaitForStateChange(ctx, state) {
			if failure := m.failure.Load(); failure != nil {
				return *failure
			}
			return errSilent
		}
	}
}

type notingCredentials struct {
	credentials.TransportCredentials
	manager *manager
}

func (n notingCredentials) ClientHandshake(ctx context.Context, name string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := n.TransportCredentials.ClientHandshake(ctx, name, raw)
	if err != nil {
		n.manager.failure.Store(&err)
		return conn, info, err
	}
	return heardConn{conn, &n.manager.vigil}, info, nil
}

// observedConn reads what managers say of the cluster alongside their replies.
type observedConn struct {
	client  *Client
	manager *manager
	served  atomic.Bool
}

func (o *observedConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	var header, trailer metadata.MD
	options = append(slices.Clip(options), grpc.Header(&header), grpc.Trailer(&trailer))
	err := o.manager.conn.Invoke(ctx, method, request, reply, options...)
	o.observe(header)
	o.observe(trailer)
	return err
}

func (o *observedConn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := o.manager.conn.NewStream(ctx, desc, method, options...)
	if err != nil {
		return nil, err
	}
	return &observedStream{ClientStream: stream, conn: o}, nil
}

func (o *observedConn) observe(md metadata.MD) {
	view := rpc.ReadView(md)
	if len(view.Managers) == 0 {
		return
	}
	if view.Serving {
		o.served.Store(true)
		o.manager.vigil.advised.Store(int64(view.Quiet))
	}
	if news := o.client.learn(o.manager.address, view); news && o.client.config.OnNewManager != nil {
		o.client.config.OnNewManager(view.Managers)
	}
}

// learn reports whether the leader has named a manager that it had not named before.
func (c *Client) learn(from string, view rpc.View) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !view.Serving {
		// It may have been removed long ago, so its word only adds to what is known.
		c.hearsay = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.hearsay, view.Managers))))
		c.leader = cmp.Or(view.Leader, c.leader)
		return false
	}
	known := c.members
	if known == nil {
		known = c.config.Addresses
	}
	c.members, c.hearsay, c.leader, c.served = view.Managers, nil, from, true
	return slices.ContainsFunc(view.Managers, func(address string) bool { return !slices.Contains(known, address) })
}

type observedStream struct {
	grpc.ClientStream
	conn      *observedConn
	sawHeader bool
}

func (s *observedStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if !s.sawHeader {
		s.sawHeader = true
		header, _ := s.Header()
		s.conn.observe(header)
	}
	if err != nil {
		s.conn.observe(s.Trailer())
	}
	return err
}

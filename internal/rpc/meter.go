package rpc

import (
	"container/list"
	"context"
	"encoding/binary"
	"net"
	"sync"

	"google.golang.org/grpc/credentials"
)

// HTTP/2's framing, from RFC 9113, sections 3.4 and 4.1.
const (
	prefaceBytes     = 24
	frameHeaderBytes = 9
	dataFrame        = 0
)

// maxStrangers bounds the connections that have shown no credential yet. The oldest makes room.
const maxStrangers = 1024

// meteredConn charges each call for its data as that arrives. gRPC has no hook between a call's
// headers and its whole message, so this follows the frames on their way in. gRPC must read
// without a buffer: the latest frame is then the one that it is working on.
type meteredConn struct {
	net.Conn
	guard *Guard
	calls sync.Map // Of *call, by stream.

	// Only the connection's reader touches these.
	header   []byte
	skip     int
	stream   uint32
	admitted bool

	stranger *list.Element // Under the guard's lock.

	closed    sync.Once
	connected context.Context
	hangUp    context.CancelFunc
}

func (c *meteredConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	for data := into[:n]; len(data) > 0; {
		skipped := min(c.skip, len(data))
		c.skip, data = c.skip-skipped, data[skipped:]
		taken := min(frameHeaderBytes-len(c.header), len(data))
		c.header, data = append(c.header, data[:taken]...), data[taken:]
		if len(c.header) == frameHeaderBytes {
			c.beginFrame()
		}
	}
	return n, err
}

func (c *meteredConn) beginFrame() {
	c.skip, c.stream = int(binary.BigEndian.Uint32(c.header)>>8), binary.BigEndian.Uint32(c.header[5:])&^(1<<31)
	if c.header[3] == dataFrame {
		if receiver, open := c.calls.Load(c.stream); open {
			_ = receiver.(*call).hold.Grow(c.skip) // A refusal ends the call.
		}
	}
	c.header = c.header[:0]
}

func (c *meteredConn) Close() error {
	c.closed.Do(func() {
		c.hangUp()
		c.guard.connections.Add(-1)
		c.guard.forgetStranger(c)
	})
	return c.Conn.Close()
}

// meteredAddr is how a call finds its connection, of which gRPC shows only the addresses.
type meteredAddr struct {
	net.Addr
	conn *meteredConn
}

func (c *meteredConn) LocalAddr() net.Addr { return meteredAddr{c.Conn.LocalAddr(), c} }

type meteredCredentials struct {
	credentials.TransportCredentials
	guard *Guard
}

func (m meteredCredentials) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := m.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return secured, info, err
	}
	conn := &meteredConn{Conn: secured, guard: m.guard, skip: prefaceBytes}
	conn.connected, conn.hangUp = context.WithCancel(context.Background())
	m.guard.connections.Add(1)
	if tls, _ := info.(credentials.TLSInfo); len(tls.State.PeerCertificates) == 0 {
		m.guard.noteStranger(conn, raw)
	}
	return conn, info, nil
}

func (g *Guard) noteStranger(conn *meteredConn, socket net.Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.strangers.Len() == maxStrangers {
		g.strangers.Remove(g.strangers.Front()).(net.Conn).Close()
	}
	conn.stranger = g.strangers.PushBack(socket)
}

func (g *Guard) forgetStranger(conn *meteredConn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if conn.stranger != nil {
		g.strangers.Remove(conn.stranger)
	}
}

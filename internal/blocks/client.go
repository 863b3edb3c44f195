package blocks

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/internal/sleep"
)

const (
	maxIdle      = 256
	stallTimeout = 10 * time.Second
	maxMessage   = 4 << 10
)

// Client fetches map outputs over connections that it reuses.
type Client struct {
	dialer   tls.Dialer
	patience time.Duration

	mu     sync.Mutex
	idle   []idleConn // oldest first
	closed bool
}

type idleConn struct {
	address string
	conn    *connection
}

// connection is buffered because an answer may have thousands of tiny parts.
type connection struct {
	net.Conn
	answers *bufio.Reader
}

// NewClient returns a client that keeps trying a failing server for patience, which lets
// a shuffle service restart unnoticed.
func NewClient(identity *apptls.Identity, patience time.Duration) *Client {
	return &Client{
		dialer:   tls.Dialer{NetDialer: &net.Dialer{Timeout: handshakeTimeout}, Config: identity.Config()},
		patience: patience,
	}
}

// Close closes the idle connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, idle := range c.idle {
		_ = idle.conn.Close()
	}
	c.idle, c.closed = nil, true
}

func (c *Client) take(address string) *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.idle, func(idle idleConn) bool { return idle.address == address })
	if i < 0 {
		return nil
	}
	conn := c.idle[i].conn
	c.idle = slices.Delete(c.idle, i, i+1)
	return conn
}

func (c *Client) keep(address string, conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, idleConn{address, conn})
	if len(c.idle) > maxIdle || c.closed {
		_ = c.idle[0].conn.Close()
		c.idle = slices.Delete(c.idle, 0, 1)
	}
}

// Stream is the answer to a request. Read returns io.EOF at the end of each map output,
// and then goes on with the next. After a broken connection it resumes where it was.
type Stream struct {
	ctx     context.Context
	client  *Client
	address string
	request Request // what is still to come

	conn    *connection
	header  [answerHeader]byte
	unwatch func() bool
	left    int64 // bytes of the current map output, or -1 before its header
}

// Fetch sends a request, so that the server works while the caller does something else.
// Any error shows in Read.
func (c *Client) Fetch(ctx context.Context, address string, request Request) *Stream {
	s := &Stream{ctx: ctx, client: c, address: address, request: request}
	if conn := c.take(address); conn != nil && s.send(conn) != nil {
		s.hangUp()
	}
	return s
}

func (s *Stream) send(conn *connection) error {
	s.conn, s.left = conn, -1
	s.unwatch = context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	_, err := timedConn{conn, stallTimeout}.Write(s.request.encode())
	return err
}

// refusal is the server's own answer, which asking again would not change.
type refusal string

func (r refusal) Error() string { return string(r) }

func (s *Stream) Read(p []byte) (int, error) {
	var giveUp time.Time
	for pause := 10 * time.Millisecond; len(s.request.Tasks) > 0; pause = min(2*pause, time.Second/2) {
		fresh := s.conn == nil
		n, err := s.read(p)
		if err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		s.hangUp()
		if giveUp.IsZero() {
			giveUp = time.Now().Add(s.client.patience)
		}
		if _, final := errors.AsType[refusal](err); final || fresh && !time.Now().Before(giveUp) {
			return 0, err
		}
		if err := sleep.For(s.ctx, pause); err != nil {
			return 0, err
		}
	}
	return 0, io.EOF
}

func (s *Stream) read(p []byte) (int, error) {
	if s.conn == nil {
		conn, err := s.client.dialer.DialContext(s.ctx, "tcp", s.address)
		if err == nil {
			err = s.send(&connection{conn, bufio.NewReader(timedConn{conn, stallTimeout})})
		}
		if err != nil {
			return 0, unexpected(err)
		}
	}
	conn := s.conn.answers
	if s.left < 0 {
		if err := s.readHeader(conn); err != nil {
			return 0, unexpected(err)
		}
	}
	if s.left == 0 {
		s.request.Tasks, s.request.skip, s.left = s.request.Tasks[1:], 0, -1
		return 0, io.EOF
	}
	n, err := conn.Read(p[:min(int64(len(p)), s.left)])
	s.left -= int64(n)
	s.request.skip += int64(n)
	if n > 0 {
		return n, nil
	}
	return 0, unexpected(err)
}

func (s *Stream) readHeader(conn io.Reader) error {
	header := s.header[:]
	if _, err := io.ReadFull(conn, header); err != nil {
		return err
	}
	length := int64(le.Uint64(header[1:]))
	if header[0] == statusFrames {
		s.left = length
		return nil
	}
	message, err := io.ReadAll(io.LimitReader(conn, min(length, maxMessage)))
	if err != nil {
		return err
	}
	return refusal(message)
}

func (s *Stream) hangUp() {
	if s.conn != nil {
		s.unwatch()
		_ = s.conn.Close()
		s.conn = nil
	}
}

// Close gives the connection back to the client if the whole answer was read.
func (s *Stream) Close() {
	if s.conn != nil && len(s.request.Tasks) == 0 && s.unwatch() {
		s.client.keep(s.address, s.conn)
		s.conn = nil
	}
	s.hangUp()
}

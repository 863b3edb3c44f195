package client

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// shortestQuiet is how long a manager may be silent before it is pinged, and may take to answer.
const shortestQuiet = time.Second

// vigil notices that a manager with calls open has gone silent, as a frozen or cut-off one does.
// gRPC's own pings take 15 s for that. Silence alone ends no call, since the manager may only be
// busy: another must answer as the leader.
type vigil struct {
	socket  atomic.Pointer[net.Conn]
	heard   atomic.Bool  // Since the last look.
	advised atomic.Int64 // A leader with many callers asks for a longer quiet.

	mu    sync.Mutex
	calls int
	timer *time.Timer // Nil while no look is due.
}

func (v *vigil) quiet() time.Duration { return max(shortestQuiet, time.Duration(v.advised.Load())) }

type heardConn struct {
	net.Conn
	vigil *vigil
}

func (c heardConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	c.vigil.heard.Store(true)
	return n, err
}

// watch keeps a vigil over a manager until the call is done.
func (c *Client) watch(m *manager) (done func()) {
	v := &m.vigil
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.calls++; v.timer == nil {
		v.heard.Store(false)
		v.timer = time.AfterFunc(v.quiet(), func() { c.look(m) })
	}
	return func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.calls--
	}
}

func (c *Client) look(m *manager) {
	v := &m.vigil
	v.mu.Lock()
	waiting := v.calls > 0
	v.mu.Unlock()
	next := v.quiet()
	if waiting && !v.heard.Load() && c.suspect(m) {
		next /= 10
	}
	v.heard.Store(false)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.calls > 0 {
		v.timer.Reset(next)
	} else {
		v.timer = nil
	}
}

// suspect pings a manager, and reports whether it stays silent. If another leads by then, it hangs up:
// the calls fail as Unavailable, and are repeated there.
func (c *Client) suspect(m *manager) bool {
	v := &m.vigil
	others := slices.DeleteFunc(c.Addresses(), func(address string) bool { return address == m.address })
	socket := v.socket.Load()
	if len(others) == 0 || c.leads(m.address, v.quiet()) || v.heard.Load() {
		return false
	}
	// One that answers meanwhile may be the same manager under another name.
	if slices.ContainsFunc(others, func(address string) bool { return c.leads(address, v.quiet()) }) && !v.heard.Load() {
		(*socket).Close()
	}
	return true
}

// leads reports whether a manager answers a ping in time, and as the leader.
func (c *Client) leads(address string, patience time.Duration) bool {
	m, err := c.manager(address)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn := &observedConn{manager: m, client: c}
	_, _ = api.NewClusterClient(conn).Ping(ctx, &emptypb.Empty{}) // The headers say all.
	return conn.served.Load()
}

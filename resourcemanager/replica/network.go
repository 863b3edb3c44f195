package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/credentials"

	"github.com/bobbin-cluster/bobbin/internal/auth"
)

// network carries raft's connections. They arrive on the manager's one port, beside gRPC's,
// and are told apart by the protocol that they name in the TLS handshake.
type network struct {
	address  string
	protocol string
	server   *tls.Config
	client   *tls.Config
	accepted chan net.Conn
	// hangups names the members whose connections to us have broken.
	hangups chan string
	// stalled silences this member while its disk hangs. Heartbeats never touch the disk,
	// so they would keep in place a leader that can commit nothing.
	stalled func() bool

	closed context.Context
	close  context.CancelFunc
}

// dialError means that nothing was sent.
type dialError struct{ error }

func newNetwork(config Config, stalled func() bool) *network {
	n := &network{
		stalled:  stalled,
		address:  config.Address,
		protocol: fmt.Sprintf("bobbin-raft/%d/%s", formatVersion, config.Lineage),
		server:   config.Identity.ServerConfig(),
		client:   config.Identity.ClientConfig(auth.RoleManager),
		accepted: make(chan net.Conn),
		hangups:  make(chan string, 16),
	}
	n.server.NextProtos, n.client.NextProtos = []string{n.protocol}, []string{n.protocol}
	n.closed, n.close = context.WithCancel(context.Background())
	return n
}

// Credentials is for the gRPC server at the replica's address. It does the TLS handshake,
// and keeps for raft the connections that are raft's.
func (r *Replica) Credentials() credentials.TransportCredentials {
	return splitter{credentials.NewTLS(r.network.server), r.network}
}

type splitter struct {
	credentials.TransportCredentials
	network *network
}

func (s splitter) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := s.TransportCredentials.ServerHandshake(raw)
	secured, _ := info.(credentials.TLSInfo)
	if err != nil || secured.State.NegotiatedProtocol != s.network.protocol {
		return conn, info, err
	}
	peer, _ := auth.PeerOf(secured.State)
	if peer.Role != auth.RoleManager {
		return nil, nil, errors.New("raft is for managers only")
	}
	if err := conn.SetDeadline(time.Time{}); err != nil {
		return nil, nil, err
	}
	if err := s.network.deliver(s.network.track(conn, peer.Name)); err != nil {
		return nil, nil, err
	}
	return nil, nil, credentials.ErrConnDispatched
}

func (n *network) deliver(conn net.Conn) error {
	select {
	case n.accepted <- conn:
		return nil
	case <-n.closed.Done():
		return net.ErrClosed
	}
}

func (n *network) Accept() (net.Conn, error) {
	select {
	case conn := <-n.accepted:
		return conn, nil
	case <-n.closed.Done():
		return nil, net.ErrClosed
	}
}

func (n *network) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	if string(address) == n.address {
		near, far := net.Pipe()
		return n.track(near, ""), n.deliver(far)
	}
	ctx, cancel := context.WithTimeout(n.closed, timeout)
	defer cancel()
	conn, err := (&tls.Dialer{Config: n.client}).DialContext(ctx, "tcp", string(address))
	if err != nil {
		return nil, dialError{err}
	}
	return outgoingConn{n.track(conn, ""), n.stalled}, nil
}

type outgoingConn struct {
	net.Conn
	stalled func() bool
}

func (c outgoingConn) Write(data []byte) (int, error) {
	if c.stalled() {
		return 0, errors.New("withheld while a write to the log hangs")
	}
	return c.Conn.Write(data)
}

func (n *network) Close() error {
	n.close()
	return nil
}

func (n *network) Addr() net.Addr { return advertised(n.address) }

type advertised string

func (a advertised) Network() string { return "tcp" }
func (a advertised) String() string  { return string(a) }

// track closes a connection with the network, which raft does not. If it has a caller's
// name, its end is reported as a hangup.
func (n *network) track(conn net.Conn, caller string) net.Conn {
	stop := context.AfterFunc(n.closed, func() { conn.Close() })
	return &trackedConn{conn, sync.OnceFunc(func() {
		if stop() && caller != "" {
			select {
			case n.hangups <- caller:
			default:
			}
		}
	})}
}

type trackedConn struct {
	net.Conn
	onClose func()
}

func (c *trackedConn) Close() error {
	c.onClose()
	return c.Conn.Close()
}

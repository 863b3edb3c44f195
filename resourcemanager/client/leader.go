package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/rpc"
)

// How long Do looks for a leader. A cluster that has never answered is probably misnamed
// or down, and the user should hear so at once; one that has is worth waiting for.
const (
	patienceUnreachable = 2 * time.Second
	patienceLeaderless  = 8 * time.Second
	patienceOnceServed  = time.Minute

	shortestPause = 10 * time.Millisecond
	longestPause  = time.Second
)

// ErrUnavailable is wrapped by the error of a call that found no leader in time.
var ErrUnavailable = errors.New("the cluster is unavailable")

// Call is one try at some work on the manager that is thought to lead.
type Call func(ctx context.Context, conn grpc.ClientConnInterface) error

// Leader returns a connection whose unary calls go to the leader, and are repeated as Do
// repeats them. Streams need Do itself.
func (c *Client) Leader() grpc.ClientConnInterface { return leaderConn{c} }

// Do runs call against the leader, and runs it again whenever it fails with the status
// Unavailable, so call must be safe to repeat. The context that call gets ends when it returns.
func (c *Client) Do(ctx context.Context, call Call) error { return c.do(ctx, call, c.giveUp) }

// DoForever is Do for those that outlast any outage: only the end of ctx makes it give up.
func (c *Client) DoForever(ctx context.Context, call Call) error {
	return c.do(ctx, call, func(*search) error { return nil })
}

// do asks giveUp after each round that found no leader.
func (c *Client) do(ctx context.Context, call Call, giveUp func(*search) error) error {
	s := search{since: time.Now()}
	for {
		for tried := []string(nil); ; {
			address, ok := c.nextAddress(tried)
			if !ok {
				break
			}
			tried = append(tried, address)
			if over, err := c.try(ctx, address, call, &s); over {
				return err
			}
		}
		if err := giveUp(&s); err != nil {
			return err
		}
		// The pause grows with the outage: a failover is seen at once, and ten thousand
		// nodes do not hammer managers that have no quorum.
		pause := min(max(time.Since(s.since)/10, shortestPause), longestPause)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause/2 + rand.N(pause)):
		}
	}
}

// search is what has been seen since a leader last answered.
type search struct {
	since    time.Time
	answer   error // Of the last manager that was reached.
	dialErr  error
	distrust error
}

func (c *Client) nextAddress(tried []string) (string, bool) {
	for _, address := range c.Addresses() {
		if !slices.Contains(tried, address) {
			return address, true
		}
	}
	return "", false
}

// try reports whether the search is over, and with what result.
func (c *Client) try(ctx context.Context, address string, call Call, s *search) (bool, error) {
	m, err := c.manager(address)
	if err != nil {
		return true, err
	}
	if err := m.connect(ctx); err != nil {
		s.dialErr = err
		if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			s.distrust = fmt.Errorf("%s is not a resource manager of the cluster that the credential is for: %w", address, refusal.Err)
		}
		return ctx.Err() != nil, ctx.Err()
	}
	callCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn := &observedConn{manager: m, client: c}
	began := time.Now()
	defer c.watch(m)()
	err = call(callCtx, conn)
	if err != nil && ctx.Err() != nil {
		return true, ctx.Err()
	}
	if status.Code(err) != codes.Unavailable {
		return true, rpc.Plain(err)
	}
	if conn.served.Load() && time.Since(began) > longestPause {
		*s = search{since: time.Now()}
	}
	s.answer = rpc.Plain(err)
	return false, nil
}

func (c *Client) giveUp(s *search) error {
	c.mu.Lock()
	served := c.served
	c.mu.Unlock()
	if served && time.Since(s.since) < patienceOnceServed {
		return nil
	}
	return c.outage(s)
}

// outage says what is wrong, once it has lasted longer than a failover.
func (c *Client) outage(s *search) error {
	waited := time.Since(s.since)
	switch {
	case s.answer != nil && waited >= patienceLeaderless:
		return fmt.Errorf("%w: %w", ErrUnavailable, s.answer)
	case s.answer != nil:
		return nil
	case s.distrust != nil:
		return s.distrust
	case waited >= patienceUnreachable:
		return fmt.Errorf("%w: no resource manager answers at %s (%w)", ErrUnavailable, strings.Join(c.Addresses(), ", "), s.dialErr)
	}
	return nil
}

type leaderConn struct{ client *Client }

func (l leaderConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return l.client.Do(ctx, func(ctx context.Context, conn grpc.ClientConnInterface) error {
		return conn.Invoke(ctx, method, request, reply, options...)
	})
}

func (leaderConn) NewStream(_ context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, fmt.Errorf("%s is a stream: open it inside Client.Do", method)
}

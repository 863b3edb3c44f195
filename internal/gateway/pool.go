package gateway

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	// idleClients bounds the connections that are kept for callers who may come back.
	idleClients = 64
	// callsPerToken keeps one caller from taking all of a daemon's attention.
	callsPerToken = 64
)

// Pool keeps a connection to the cluster for each recent caller.
type Pool struct {
	// Cluster says where the managers are. It must hold no credential of the daemon's.
	Cluster func() client.Config
	// Check refuses a token that is plainly bad, before it costs a connection.
	Check func(token string) error

	budget  rpc.Budget
	mu      sync.Mutex
	callers map[string]*caller
}

type caller struct {
	*client.Client
	calls int
}

func (p *Pool) acquire(token string) (_ *client.Client, release func(), err error) {
	if err := p.Check(token); status.Code(err) == codes.Unavailable {
		return nil, nil, err
	} else if err != nil {
		return nil, nil, status.Errorf(codes.Unauthenticated, "the credential was refused: %v", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.callers[token]
	if c == nil {
		config := p.Cluster()
		config.Token = token
		c = &caller{}
		if c.Client, err = client.New(config); err != nil {
			return nil, nil, err
		}
		p.makeRoom()
		p.callers[token] = c
	}
	if c.calls >= callsPerToken {
		return nil, nil, status.Errorf(codes.ResourceExhausted, "you have %d requests under way, which is the limit", callsPerToken)
	}
	c.calls++
	return c.Client, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		c.calls--
	}, nil
}

func (p *Pool) makeRoom() {
	if p.callers == nil {
		p.callers = map[string]*caller{}
	}
	for token, c := range p.callers {
		if len(p.callers) >= idleClients && c.calls == 0 {
			_ = c.Close()
			delete(p.callers, token)
		}
	}
}

// Close ends every connection.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.callers {
		_ = c.Close()
	}
	clear(p.callers)
}

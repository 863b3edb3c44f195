package rpc

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
)

// Pool keeps one connection to each address that it is asked for.
type Pool struct {
	config *tls.Config

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn
}

// NewPool returns a pool that dials with config.
func NewPool(config *tls.Config) *Pool {
	return &Pool{config: config, conns: map[string]*grpc.ClientConn{}}
}

// Conn returns the connection to host:port.
func (p *Pool) Conn(address string) (*grpc.ClientConn, error) { return p.get(address, false) }

// Fresh is Conn, but replaces a connection that is waiting to retry, so that the next call
// learns whether the address answers now.
func (p *Pool) Fresh(address string) (*grpc.ClientConn, error) { return p.get(address, true) }

func (p *Pool) get(address string, fresh bool) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil {
		return nil, net.ErrClosed
	}
	if conn := p.conns[address]; conn != nil {
		if !fresh || conn.GetState() != connectivity.TransientFailure {
			return conn, nil
		}
		conn.Close()
	}
	conn, err := Dial(address, p.config)
	if err == nil {
		p.conns[address] = conn
	}
	return conn, err
}

// Drop closes the connection to an address, if there is one.
func (p *Pool) Drop(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if conn := p.conns[address]; conn != nil {
		conn.Close()
		delete(p.conns, address)
	}
}

// Close closes every connection.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, conn := range p.conns {
		errs = append(errs, conn.Close())
	}
	p.conns = nil
	return errors.Join(errs...)
}

package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// joinsAtOnce keeps the simulator's own handshakes from starving the managers beside it.
const joinsAtOnce = 64

// A Simulator drives one cluster. Add its nodes first, then its masters.
type Simulator struct {
	// Granted and Completed count what the masters have heard.
	Granted, Completed atomic.Int64

	ctx       context.Context
	fail      context.CancelCauseFunc
	running   sync.WaitGroup
	admin     *client.Client
	authority auth.Authority
	nodes     map[string]*node
}

// New returns a simulator that submits through admin, and certifies its nodes with the authority's key.
func New(ctx context.Context, admin *client.Client, authority auth.Authority) *Simulator {
	ctx, fail := context.WithCancelCause(ctx)
	return &Simulator{ctx: ctx, fail: fail, admin: admin, authority: authority, nodes: map[string]*node{}}
}

// Close hangs up all nodes and masters.
func (s *Simulator) Close() {
	s.fail(nil)
	s.running.Wait()
}

// Sleep lets the load run. It returns early, with the cause, if a node or a master fails.
func (s *Simulator) Sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

func (s *Simulator) spawn(work func() error) { s.running.Go(func() { s.fail(work()) }) }

// AddNodes returns once that many nodes have registered.
func (s *Simulator) AddNodes(count int, capacity func(i int) *api.Resources) error {
	var joining errgroup.Group
	joining.SetLimit(joinsAtOnce)
	for i := range count {
		id := fmt.Sprint("sim", len(s.nodes))
		// Nothing dials these nodes, since masters reach them in memory.
		n := &node{containers: map[string]*api.ContainerStatus{}, info: &api.NodeInfo{
			Id: id, Host: id + ".invalid", Rack: fmt.Sprint("rack", i/40), RpcAddress: "127.0.0.1:1", Capacity: capacity(i), StoreId: id,
		}}
		s.nodes[id] = n
		joining.Go(func() error { return s.join(n) })
	}
	return joining.Wait()
}

func (s *Simulator) join(n *node) error {
	identity, err := s.authority.NewIdentity(auth.Principal{Role: auth.RoleNode, Name: n.info.Id}, n.info.Host)
	if err != nil {
		return err
	}
	c, err := client.New(client.Config{Addresses: s.admin.Addresses(), Authority: s.authority.Certificate, TLS: identity.ClientConfig(auth.RoleManager)})
	if err != nil {
		return err
	}
	registered, done := context.WithCancel(s.ctx)
	n.tracker, n.registered = c.NewNodeTracker(n), done
	s.spawn(func() error { return n.run(s.ctx, c) })
	<-registered.Done()
	return context.Cause(s.ctx)
}

// Job says what one master asks for.
type Job struct {
	Queue string
	Size  *api.Resources
	// Containers is how many it keeps asked for or running.
	Containers int
	// Brief containers end as soon as they start, and the master asks for another. Others stay.
	Brief bool
	// OnGrant, if set, hears how long after the master's last request each batch of grants came.
	OnGrant func(wait time.Duration)
}

// AddMaster submits an application and acts as its master.
func (s *Simulator) AddMaster(job Job) error {
	submitted, err := s.admin.Submit(s.ctx, &api.ApplicationSpec{Name: "load", Queue: job.Queue, ExecutorSize: job.Size})
	if err != nil {
		return err
	}
	c := s.admin.WithToken(submitted.GetAttemptCredential())
	session, err := c.RegisterMaster(s.ctx, client.MasterOptions{})
	if err != nil {
		_ = c.Close()
		return err
	}
	s.spawn(func() error {
		defer c.Close()
		defer session.Close()
		return s.master(session, job)
	})
	return nil
}

func (s *Simulator) master(session *client.MasterSession, job Job) error {
	var total int64
	var asked time.Time
	askFor := func(more int) {
		total, asked = total+int64(more), time.Now()
		session.Ask(&api.Ask{Total: total, Size: job.Size})
	}
	askFor(job.Containers)
	for {
		var news *api.AllocateResponse
		select {
		case <-s.ctx.Done():
			return nil
		case news = <-session.Events():
		}
		switch {
		case news == nil:
			return fmt.Errorf("a master's session ended: %w", session.Err())
		case len(news.Refusals) > 0:
			return fmt.Errorf("a master was refused: %s", news.Refusals[0].GetReason())
		case len(news.Grants) > 0 && job.OnGrant != nil:
			job.OnGrant(time.Since(asked))
		}
		for _, grant := range news.Grants {
			if err := s.nodes[grant.GetNodeId()].start(grant, job.Brief); err != nil {
				return err
			}
		}
		s.Granted.Add(int64(len(news.Grants)))
		s.Completed.Add(int64(len(news.Completions)))
		if len(news.Completions) > 0 {
			askFor(len(news.Completions))
		}
	}
}

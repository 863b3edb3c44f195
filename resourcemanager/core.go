package resourcemanager

import (
	"context"
	"sync"

	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/clock"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
	"github.com/bobbin-cluster/bobbin/resourcemanager/service"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

// core runs applications and nodes: their replicated state, and the service that leads them.
type core struct {
	env     environment
	machine *state.Machine
	log     *replica.Log[error]
	service *service.Service
	clocks  clock.Poll
}

func newCore(env environment, clocks clock.Poll) *core {
	machine := state.NewMachine()
	return &core{
		env:     env,
		machine: machine,
		clocks:  clocks,
		log:     replica.Attach(env.replica, "applications", machine),
		service: service.New(service.Config{Log: env.log, Metrics: env.metrics, ClaimArtifacts: env.artifacts.Claim}),
	}
}

func (c *core) artifactsInUse() map[string]bool { return c.machine.Fork().ArtifactsInUse() }

// lead returns when the term ends, or to end it.
func (c *core) lead(term *replica.Term) {
	var keeping sync.WaitGroup
	defer keeping.Wait()
	ctx, stop := context.WithCancel(term.Context())
	defer stop()
	cluster := c.machine.Fork()
	agreed := clock.Agree(ctx, c.clocks, cluster.Time(), c.env.log)
	keeping.Go(func() { agreed.Keep(ctx) })
	l, err := leader.New(leader.Config{
		Timeouts:   c.env.config.Timeouts,
		Secret:     c.env.signingKey(),
		Groups:     c.env.groupsOf,
		Credential: c.env.attemptToken,
		MasterEnv:  c.env.masterEnv,
	}, cluster, agreed.Now())
	if err == nil {
		err = c.service.Lead(coreTerm{term, agreed, c.log}, l)
	}
	if term.Context().Err() == nil {
		c.env.log.Error("the leader's loop failed, and starts afresh", "error", err)
	}
}

// coreTerm is a service.Term.
type coreTerm struct {
	*replica.Term
	*clock.Clock
	log *replica.Log[error]
}

func (t coreTerm) Propose(entry []byte) func() error {
	proposal := t.log.Propose(t.Term, entry)
	return func() error { return replica.Outcome(proposal.Wait(t.Context())) }
}

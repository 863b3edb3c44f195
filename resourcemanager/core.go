package resourcemanager

import (
	"github.com/bobbin-cluster/bobbin/internal/inject"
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
}

func newCore(env environment) *core {
	machine := state.NewMachine()
	return &core{
		env:     env,
		machine: machine,
		log:     replica.Attach(env.replica, "applications", machine),
		service: service.New(service.Config{Log: env.log, Metrics: env.metrics, ClaimArtifacts: env.artifacts.Claim}),
	}
}

func (c *core) artifactsInUse() map[string]bool { return c.machine.Fork().ArtifactsInUse() }

// lead returns when the term ends, or to end it.
func (c *core) lead(term *replica.Term) {
	l, err := leader.New(leader.Config{
		Timeouts:   c.env.config.Timeouts,
		Secret:     c.env.signingKey(),
		Groups:     c.env.groupsOf,
		Credential: c.env.attemptToken,
		MasterEnv:  c.env.masterEnv,
	}, c.machine.Fork(), inject.Now())
	if err == nil {
		err = c.service.Lead(coreTerm{term, c.log}, l)
	}
	if term.Context().Err() == nil {
		c.env.log.Error("the leader's loop failed, and starts afresh", "error", err)
	}
}

// coreTerm is a service.Term.
type coreTerm struct {
	*replica.Term
	log *replica.Log[error]
}

func (t coreTerm) Propose(entry []byte) func() error {
	proposal := t.log.Propose(t.Term, entry)
	return func() error { return replica.Outcome(proposal.Wait(t.Context())) }
}

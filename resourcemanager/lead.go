package resourcemanager

import (
	"context"
	"sync"

	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/clock"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

// lead returns when the term ends, or to end it.
func (d *daemon) lead(term *replica.Term) {
	var duties sync.WaitGroup
	defer duties.Wait()
	ctx, stop := context.WithCancel(term.Context())
	defer stop()
	duties.Go(func() { d.admin.Promote(ctx) })
	duties.Go(func() { d.artifacts.Collect(ctx) })
	d.gate.term.Store(term)

	cluster := d.cluster.Fork()
	agreed := clock.Agree(ctx, d.admin.Clocks, cluster.Time(), d.log)
	duties.Go(func() { agreed.Keep(ctx) })
	l, err := leader.New(leader.Config{
		Timeouts:   d.config.Timeouts,
		Secret:     d.signingKey(),
		Groups:     d.groupsOf,
		Credential: d.attemptToken,
		MasterEnv:  d.masterEnv,
	}, cluster, agreed.Now())
	if err == nil {
		err = d.service.Lead(serviceTerm{term, agreed, d.clusterLog}, l)
	}
	if term.Context().Err() == nil {
		d.log.Error("the leader's loop failed, and starts afresh", "error", err)
	}
}

// serviceTerm is a term as the service needs it.
type serviceTerm struct {
	*replica.Term
	*clock.Clock
	log *replica.Log[error]
}

func (t serviceTerm) Propose(entry []byte) func() error {
	proposal := t.log.Propose(t.Term, entry)
	return func() error { return replica.Outcome(proposal.Wait(t.Context())) }
}

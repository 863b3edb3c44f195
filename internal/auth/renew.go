package auth

import (
	"context"
	"crypto"
	"log/slog"
	"math/rand/v2"
	"time"
)

// longestNap keeps a suspended machine, or a clock that is stepped, from putting a renewal off.
const longestNap = 10 * time.Minute

// Expiry is when the daemon's certificate stops working.
func (id *Identity) Expiry() time.Time { return id.held.Load().pair.Leaf.NotAfter }

// AuthorityExpiry is when the authority's does.
func (id *Identity) AuthorityExpiry() time.Time { return id.root.NotAfter }

// Renewal replaces a running daemon's key and certificate after a third of their life, which
// leaves the other two thirds for a machine to be switched off.
type Renewal struct {
	Identity *Identity
	// Dir is the daemon's folder.
	Dir string
	// Host is renewed into the certificate at once, if that names another.
	Host  string
	Issue func(context.Context, crypto.PublicKey) (certificate string, err error)

	longest time.Duration // The lifetime that Issue gives, if known.
}

// OwnRenewal is the renewal of a manager, which holds the authority's key.
func (id *Identity) OwnRenewal(dir, host string, lifetime time.Duration) Renewal {
	return Renewal{Identity: id, Dir: dir, Host: host, longest: lifetime, Issue: func(_ context.Context, public crypto.PublicKey) (string, error) {
		return id.Authority.Issue(id.Principal, host, public, lifetime)
	}}
}

// schedule returns when the certificate should be replaced, and how long it was made to last.
func (r Renewal) schedule() (due time.Time, lifetime time.Duration) {
	leaf := r.Identity.held.Load().pair.Leaf
	issued := leaf.NotBefore.Add(clockAllowance)
	lifetime = leaf.NotAfter.Sub(issued)
	// A certificate's times are whole seconds.
	if leaf.VerifyHostname(r.Host) != nil || r.longest > 0 && lifetime > r.longest+time.Second {
		return time.Time{}, lifetime
	}
	return issued.Add(lifetime / 3), lifetime
}

// RunIfDue renews once, if it is time to.
func (r Renewal) RunIfDue(ctx context.Context) error {
	if due, _ := r.schedule(); time.Now().Before(due) {
		return nil
	}
	key, keyPEM, err := NewPrivateKey()
	if err != nil {
		return err
	}
	certificate, err := r.Issue(ctx, key.Public())
	if err != nil {
		return err
	}
	renewed, err := ParseIdentity(r.Identity.Authority, certificate, keyPEM)
	if err != nil {
		return err
	}
	// It is used even if it cannot be saved: a full disk must not also cut the daemon off.
	r.Identity.held.Store(renewed.held.Load())
	return renewed.Save(r.Dir)
}

// Run renews until ctx ends. Connections that are open stay so.
func (r Renewal) Run(ctx context.Context, log *slog.Logger) {
	for {
		before := r.Identity.Expiry()
		if err := r.RunIfDue(ctx); err != nil && ctx.Err() == nil {
			log.Warn("cannot renew the certificate", "expires", r.Identity.Expiry(), "error", err)
		} else if after := r.Identity.Expiry(); !after.Equal(before) {
			log.Info("certificate renewed", "expires", after)
		}
		due, lifetime := r.schedule()
		// The jitter spreads out nodes that joined together.
		retry := min(max(lifetime/30, time.Second), time.Minute)
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(max(time.Until(due), retry), longestNap) + rand.N(retry)):
		}
	}
}

package resourcemanager

import (
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

// signingKey is the same on every manager.
func (d *daemon) signingKey() auth.Key { return d.ledger.SigningKey() }

func (d *daemon) groupsOf(user string) []string {
	return d.ledger.Account(user).GetUser().GetGroups()
}

func (d *daemon) attemptToken(user, attempt string) string {
	return (&auth.Claims{Role: string(auth.RoleAttempt), Name: user, Attempt: attempt}).Token(d.signingKey())
}

// masterEnv is what client.FromEnvironment reads.
func (d *daemon) masterEnv(user, attempt string) map[string]string {
	return map[string]string{
		client.EnvManagers:  strings.Join(d.addresses(), ","),
		client.EnvAuthority: d.folder.identity.Authority.Certificate,
		client.EnvToken:     d.attemptToken(user, attempt),
	}
}

// addresses lists the managers with this one first, which spares a leader's callers a redirect.
func (d *daemon) addresses() []string {
	return append([]string{d.config.Address()}, addressesOf(d.replica)...)
}

func addressesOf(r *replica.Replica) []string {
	var addresses []string
	for _, m := range r.Members() {
		addresses = append(addresses, m.Address)
	}
	return addresses
}

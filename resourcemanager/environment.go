package resourcemanager

import (
	"log/slog"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/artifacts"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

// environment is what the daemon offers the core, which runs applications and nodes.
type environment struct {
	config    Config
	log       *slog.Logger
	metrics   prometheus.Registerer
	replica   *replica.Replica
	ledger    *state.Admin
	artifacts *artifacts.Keeper
	authority string
}

// signingKey is the same on every manager.
func (e environment) signingKey() auth.Key { return e.ledger.SigningKey() }

func (e environment) groupsOf(user string) []string {
	return e.ledger.Account(user).GetUser().GetGroups()
}

func (e environment) attemptToken(user, attempt string) string {
	return (&auth.Claims{Role: string(auth.RoleAttempt), Name: user, Attempt: attempt}).Token(e.signingKey())
}

// masterEnv is what client.FromEnvironment reads.
func (e environment) masterEnv(user, attempt string) map[string]string {
	return map[string]string{
		// The leader is first, which spares the master a redirect.
		client.EnvManagers:  strings.Join(append([]string{e.config.Address()}, addressesOf(e.replica)...), ","),
		client.EnvAuthority: e.authority,
		client.EnvToken:     e.attemptToken(user, attempt),
	}
}

func addressesOf(r *replica.Replica) []string {
	var addresses []string
	for _, m := range r.Members() {
		addresses = append(addresses, m.Address)
	}
	return addresses
}

// Package admin is the operator's side of the resource manager: users, joining, the group
// of managers, and backups.
package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/inject"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/artifacts"
	"github.com/bobbin-cluster/bobbin/resourcemanager/audit"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// Config is what the services work with.
type Config struct {
	Identity *auth.Identity
	Lineage  string
	// CertificateLifetime is that of the certificates that it issues.
	CertificateLifetime time.Duration
	Audit               *audit.Log
	// HTTP returns the base URL of this manager's HTTP server.
	HTTP func() string
	// Hadoop is the address of its Hadoop port, if it has one. It is set before any call.
	Hadoop string
	// ScratchDir has room for a copy of the state.
	ScratchDir string
	State      *state.Admin
	Ledger     *replica.Log[error]
	Replica    *replica.Replica
	Artifacts  *artifacts.Keeper
	Peers      *rpc.Pool
	Log        *slog.Logger

	// NodeTargets lists the nodes to scrape, and DriverTargets names the drivers. Both are called on the leader.
	NodeTargets   func(context.Context) ([]*api.Target, error)
	DriverTargets func() []string

	// OnManagerAdded and OnCredentialVoided are called on the leader, after the commit.
	OnManagerAdded     func()
	OnCredentialVoided func(user string)
	// OnRetired is called when this manager hears that it has been removed.
	OnRetired func() error
}

// Service implements the Cluster, Users and Peer services.
type Service struct {
	api.UnimplementedClusterServer
	api.UnimplementedUsersServer
	api.UnimplementedPeerServer
	Config

	// changing puts changes of membership in single file, so that each is checked against
	// the group that it changes.
	changing     sync.Mutex
	learnerAdded chan struct{}
}

// New returns the services, which need Promote running on the leader.
func New(config Config) *Service {
	return &Service{Config: config, learnerAdded: make(chan struct{}, 1)}
}

// Register adds the services to a server. Calls other than Peer's must carry the leader's term.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	api.RegisterClusterServer(server, s)
	api.RegisterUsersServer(server, s)
	api.RegisterPeerServer(server, s)
}

// Seed gives a new cluster's state its signing key and its first admin, whose token it returns.
func Seed(ledger *state.Admin, name, serial string) (string, error) {
	key, user := auth.NewKey(), &api.User{Name: name, Admin: true}
	return userToken(key, user, serial), errors.Join(
		ledger.Apply(0, state.EncodeAdmin(&statepb.AdminCommand{Change: &statepb.AdminCommand_SigningKey{SigningKey: key}}, time.Now())),
		ledger.Apply(0, state.EncodeAdmin(putAccount(user, serial, false), time.Now())),
	)
}

// Check returns the holder of a bearer token. Only a leader's answer is sure to be current.
func (s *Service) Check(token string) (auth.Principal, error) {
	claims, err := auth.VerifyToken(s.key().Public(), token, inject.Now())
	if err != nil {
		return auth.Principal{}, err
	}
	caller := claims.Principal()
	if caller.Role == auth.RoleJoiner {
		return caller, nil
	}
	account := s.State.Account(caller.Name)
	if account == nil {
		return auth.Principal{}, fmt.Errorf("the user %s has been revoked", caller.Name)
	}
	if caller.Role != auth.RoleAttempt && claims.GetSerial() != account.GetSerial() {
		return auth.Principal{}, fmt.Errorf("the user %s has been given a newer one", caller.Name)
	}
	return caller, nil
}

func (s *Service) key() auth.Key { return s.State.SigningKey() }

func (s *Service) commit(ctx context.Context, command *statepb.AdminCommand) error {
	return replica.Outcome(s.Ledger.Commit(ctx, state.EncodeAdmin(command, time.Now())))
}

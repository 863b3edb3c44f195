// Package hadoop lets YARN's clients and application masters use the resource manager. It
// translates their calls into those of the [service.Service], and decides nothing itself.
package hadoop

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/audit"
	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/service"
)

// Config is what a Door needs from its daemon.
type Config struct {
	Service *service.Service
	// Key signs the cluster's bearer tokens. A manager that is still joining has none.
	Key func() auth.Key
	// Enter runs a call as the holder of a bearer token, if that is good and this manager leads.
	Enter func(ctx context.Context, bearer string, call func(context.Context) error) error
	// AttemptToken returns the bearer token of an attempt.
	AttemptToken func(user, attempt string) string
	// Managers describes the group to a user.
	Managers func(context.Context) ([]*api.Manager, error)
	// ProxyURL is where this manager shows an application's own pages.
	ProxyURL func(application string) string
	Log      *slog.Logger
	Audit    *audit.Log
}

// Door answers YARN's client and master protocols, both on one port.
type Door struct {
	config   Config
	managers memo[[]*api.Manager]
	overview memo[*overview]

	mu       sync.Mutex
	sessions map[string]*session // by attempt id
}

// New returns a door that listens nowhere yet.
func New(config Config) *Door {
	d := &Door{config: config, sessions: map[string]*session{}}
	d.managers.life, d.managers.fetch = time.Minute, config.Managers
	d.overview.life, d.overview.fetch = time.Second, d.takeOverview
	return d
}

// Serve returns once ctx has ended.
func (d *Door) Serve(ctx context.Context, listener net.Listener) {
	client := map[string]hadoopipc.Method{
		"getNewApplication":           hadoopipc.Handle(d.newApplication),
		"submitApplication":           hadoopipc.Handle(d.submit),
		"forceKillApplication":        hadoopipc.Handle(d.kill),
		"moveApplicationAcrossQueues": hadoopipc.Handle(d.move),
		"updateApplicationPriority":   hadoopipc.Handle(d.setPriority),
		"updateApplicationTimeouts":   hadoopipc.Handle(d.setLifetime),
		"signalToContainer":           hadoopipc.Handle(d.signal),
		"getApplicationReport":        hadoopipc.Handle(d.application),
		"getApplications":             hadoopipc.Handle(d.applications),
		"getApplicationAttemptReport": hadoopipc.Handle(d.attempt),
		"getApplicationAttempts":      hadoopipc.Handle(d.attempts),
		"getContainerReport":          hadoopipc.Handle(d.container),
		"getContainers":               hadoopipc.Handle(d.containers),
		"getClusterNodes":             hadoopipc.Handle(d.nodes),
		"getClusterMetrics":           hadoopipc.Handle(d.metrics),
		"getClusterNodeLabels":        hadoopipc.Handle(d.labels),
		"getQueueInfo":                hadoopipc.Handle(d.queue),
	}
	master := map[string]hadoopipc.Method{
		"registerApplicationMaster": hadoopipc.Handle(d.register),
		"allocate":                  hadoopipc.Handle(d.allocate),
		"finishApplicationMaster":   hadoopipc.Handle(d.finish),
	}
	server := hadoopipc.Server{Identify: d.identify, Log: d.config.Log, Protocols: map[string]map[string]hadoopipc.Method{
		yarnpb.ClientProtocol: d.guard(client, map[codes.Code]string{codes.NotFound: applicationNotFound}),
		yarnpb.MasterProtocol: d.guard(master, map[codes.Code]string{codes.FailedPrecondition: attemptNotFound}),
	}}
	server.Serve(ctx, listener)
}

type bearerKey struct{}

// identify signs the claims again, which yields the bearer token that the caller's derives from.
func (d *Door) identify(ctx context.Context, identifier []byte) ([]byte, context.Context, error) {
	key, claims := d.config.Key(), new(auth.Claims)
	if key == nil {
		return nil, nil, hadoopipc.Throw(hadoopipc.Standby, "this resource manager is still joining")
	}
	if proto.Unmarshal(identifier, claims) != nil {
		return nil, nil, hadoopipc.ErrForeignToken
	}
	bearer := claims.Token(key)
	return hadoopipc.Password(bearer), context.WithValue(hadoopipc.WithCaller(ctx, claims.Principal().Account()), bearerKey{}, bearer), nil
}

// The classes of exception that clients tell apart.
const (
	applicationNotFound  = yarnpb.Exceptions + "ApplicationNotFoundException"
	attemptNotFound      = yarnpb.Exceptions + "ApplicationAttemptNotFoundException"
	containerNotFound    = yarnpb.Exceptions + "ContainerNotFoundException"
	notRegistered        = yarnpb.Exceptions + "ApplicationMasterNotRegisteredException"
	invalidMasterRequest = yarnpb.Exceptions + "InvalidApplicationMasterRequestException"
	invalidAsk           = yarnpb.Exceptions + "InvalidResourceRequestException"
	invalidRelease       = yarnpb.Exceptions + "InvalidContainerReleaseException"
	invalidExclusion     = yarnpb.Exceptions + "InvalidResourceBlacklistRequestException"
)

// guard checks the credential anew for each call, and turns statuses into exceptions.
func (d *Door) guard(methods map[string]hadoopipc.Method, classes map[codes.Code]string) map[string]hadoopipc.Method {
	classes[codes.Unavailable], classes[codes.Canceled] = hadoopipc.Standby, hadoopipc.Standby
	classes[codes.Unauthenticated], classes[codes.PermissionDenied] = hadoopipc.InvalidToken, hadoopipc.AccessControl
	for name, method := range methods {
		methods[name] = func(ctx context.Context, decode func(proto.Message) error) (reply proto.Message, err error) {
			bearer, _ := ctx.Value(bearerKey{}).(string)
			err = d.config.Enter(ctx, bearer, func(ctx context.Context) error {
				reply, err = method(ctx, decode)
				return err
			})
			refusal, isStatus := status.FromError(err)
			switch {
			case err == nil || !isStatus:
				return reply, err
			case classes[refusal.Code()] != "":
				return nil, hadoopipc.Throw(classes[refusal.Code()], "%s", refusal.Message())
			default:
				return nil, yarnpb.Refuse("%s", refusal.Message())
			}
		}
	}
	return methods
}

// memo shares an answer that is the same for every caller, and costs too much to fetch for each.
type memo[T any] struct {
	life  time.Duration
	fetch func(context.Context) (T, error)

	mu      sync.Mutex
	value   T
	fetched time.Time
}

func (m *memo[T]) get(ctx context.Context) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.fetched) > m.life {
		value, err := m.fetch(ctx)
		if err != nil {
			return value, err
		}
		m.value, m.fetched = value, time.Now()
	}
	return m.value, nil
}

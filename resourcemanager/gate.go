package resourcemanager

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/inject"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

var peerMethods = "/" + api.Peer_ServiceDesc.ServiceName + "/"

// gate stands before every call. It checks the credential, sends callers on to the leader,
// and ends their calls when what they were let in under no longer holds.
type gate struct {
	replica *replica.Replica
	// key is nil on a manager that has joined and has yet to receive the log.
	key     func() auth.Key
	check   func(token string) (auth.Principal, error)
	server  *rpc.Guard
	streams map[string]bool // By method.
	term    atomic.Pointer[replica.Term]

	mu   sync.Mutex
	open map[*openStream]struct{}
}

type openStream struct {
	caller auth.Principal
	end    context.CancelFunc
}

func (g *gate) options() []grpc.ServerOption { return rpc.Middleware(g.route).Options() }

// identify turns strangers away on their headers.
func (g *gate) identify(ctx context.Context, method string) (name string, err error) {
	err = auth.Authenticate(g.checkSignature)(ctx, method, func(ctx context.Context) error {
		name = auth.FromContext(ctx).Account()
		return nil
	})
	return name, err
}

// learn notes which of a server's methods are streams.
func (g *gate) learn(server *rpc.Guard) {
	g.server, g.streams, g.open = server, map[string]bool{}, map[*openStream]struct{}{}
	for service, info := range server.GetServiceInfo() {
		for _, method := range info.Methods {
			g.streams["/"+service+"/"+method.Name] = method.IsClientStream || method.IsServerStream
		}
	}
}

func (g *gate) leading() *replica.Term {
	if term := g.term.Load(); term != nil && term.Context().Err() == nil {
		return term
	}
	return nil
}

func (g *gate) route(ctx context.Context, method string, next func(context.Context) error) error {
	term := g.leading()
	if term == nil || strings.HasPrefix(method, peerMethods) {
		return auth.Authenticate(g.checkSignature)(ctx, method, func(ctx context.Context) error {
			if !strings.HasPrefix(method, peerMethods) {
				return g.redirect(ctx)
			}
			if _, err := auth.Require(ctx, auth.RoleManager); err != nil {
				return err
			}
			return next(ctx)
		})
	}
	return auth.Authenticate(g.check)(ctx, method, func(ctx context.Context) error {
		if auth.FromContext(ctx).Role == auth.RoleJoiner && method != api.Cluster_Join_FullMethodName {
			return status.Error(codes.PermissionDenied, "a join token is good only for joining")
		}
		if auth.FromContext(ctx).Role == auth.RoleMonitor && method != api.Cluster_ListTargets_FullMethodName {
			return status.Error(codes.PermissionDenied, "a monitor's token is good only for finding what to scrape")
		}
		bound, release := term.Bind(ctx)
		defer release()
		err := g.track(bound, method, func(ctx context.Context) error {
			// Read once the stream is tracked: a manager that joins is either listed, or interrupts it.
			view := rpc.View{Managers: addressesOf(g.replica), Serving: true, Quiet: g.quiet()}
			_ = grpc.SetHeader(ctx, view.Metadata()) // It fails only for a caller that has gone.
			return next(ctx)
		})
		// Whatever failed as the term ended may have failed because it did.
		if errors.Is(err, replica.ErrNotLeader) || term.Context().Err() != nil && (err != nil || g.streams[method]) {
			return g.redirect(ctx)
		}
		return err
	})
}

// quiet spaces out the pings of idle callers, so that there are at most a thousand a second.
func (g *gate) quiet() time.Duration {
	return (time.Duration(g.server.Connections()) * time.Millisecond).Round(time.Second)
}

// checkSignature is as far as a follower checks a token. Its list of users may be behind.
func (g *gate) checkSignature(token string) (auth.Principal, error) {
	key := g.key()
	if key == nil {
		return auth.Principal{}, status.Error(codes.Unavailable, "this resource manager is still joining")
	}
	claims, err := auth.VerifyToken(key.Public(), token, inject.Now())
	return claims.Principal(), err
}

func (g *gate) redirect(ctx context.Context) error {
	leader, known := g.replica.Leader()
	view := rpc.View{Managers: addressesOf(g.replica)}
	reason := fmt.Sprintf("the resource managers have no leader; %d of the %d voters must be running and in touch", len(g.replica.Voters())/2+1, len(g.replica.Voters()))
	if known {
		view.Leader, reason = leader.Address, fmt.Sprintf("the leader, %s at %s, does not answer", leader.Name, leader.Address)
	}
	_ = grpc.SetTrailer(ctx, view.Metadata()) // It fails only for a caller that has gone.
	return status.Error(codes.Unavailable, reason)
}

// track lets a stream be interrupted. Its client opens it again, and so is checked afresh
// and hears of the present managers.
func (g *gate) track(ctx context.Context, method string, next func(context.Context) error) error {
	if !g.streams[method] {
		return next(ctx)
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	stream := &openStream{auth.FromContext(ctx), end}
	g.mu.Lock()
	g.open[stream] = struct{}{}
	g.mu.Unlock()
	err := next(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, stillOpen := g.open[stream]; !stillOpen {
		return replica.ErrNotLeader
	}
	delete(g.open, stream)
	return err
}

func (g *gate) interrupt(matches func(auth.Principal) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for stream := range g.open {
		if matches(stream.caller) {
			stream.end()
			delete(g.open, stream)
		}
	}
}

func (g *gate) interruptAll() { g.interrupt(func(auth.Principal) bool { return true }) }

func (g *gate) interruptUser(name string) {
	g.interrupt(func(caller auth.Principal) bool { return caller.Name == name && caller.Role != auth.RoleNode })
}

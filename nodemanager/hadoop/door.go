// Package hadoop lets YARN's application masters use a node. [Door] translates their calls, and
// [Launcher] their launches, into the node's own.
package hadoop

import (
	"cmp"
	"context"
	"log/slog"
	"net"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Node is what stands behind the door.
type Node interface {
	// Key fails until the node has registered.
	Key(context.Context) (api.TokenKey, error)
	// Start returns why a container was refused.
	Start(*api.ContainerStart) error
	Stop(containerID string)
	// Find returns nil for a container that the node was never given.
	Find(containerID string) *api.ContainerStatus
}

// Door answers YARN's container management protocol.
type Door struct {
	Node Node
	Log  *slog.Logger
}

// Serve returns once ctx has ended.
func (d Door) Serve(ctx context.Context, listener net.Listener) {
	server := hadoopipc.Server{Identify: d.identify, Log: d.Log, Protocols: map[string]map[string]hadoopipc.Method{
		yarnpb.ContainerProtocol: {
			"startContainers":      hadoopipc.Handle(d.start),
			"stopContainers":       hadoopipc.Handle(d.stop),
			"getContainerStatuses": hadoopipc.Handle(d.statuses),
		},
	}}
	server.Serve(ctx, listener)
}

type callerKey struct{}

// identify takes a token derived from that of any container which the caller was granted here.
// Its age does not matter: it only names the application.
func (d Door) identify(ctx context.Context, identifier []byte) ([]byte, context.Context, error) {
	key, err := d.Node.Key(ctx)
	if err != nil {
		return nil, nil, hadoopipc.Throw(yarnpb.Exceptions+"NMNotYetReadyException", "the node has not reached the resource manager yet")
	}
	claims := new(api.TokenClaims)
	if proto.Unmarshal(identifier, claims) != nil || claims.GetContainerId() == "" {
		return nil, nil, hadoopipc.ErrForeignToken
	}
	ctx = hadoopipc.WithCaller(ctx, "user "+claims.GetUser())
	return hadoopipc.Password(key.Sign(claims)), context.WithValue(ctx, callerKey{}, claims.GetApplicationId()), nil
}

func checkOwner(ctx context.Context, id *yarnpb.ContainerID) error {
	if caller := ctx.Value(callerKey{}); caller != id.Native().Attempt.Application.String() {
		return yarnpb.Refuse("%s may not touch %s, which is another application's", caller, id.Native())
	}
	return nil
}

func failure(id *yarnpb.ContainerID, err error) *yarnpb.Failure {
	class := cmp.Or(hadoopipc.ClassOf(err), yarnpb.Exceptions+"YarnException")
	return &yarnpb.Failure{Container: id, Thrown: &yarnpb.Thrown{Class: &class, Text: new(err.Error()), Trace: new("")}}
}

func (d Door) start(ctx context.Context, request *yarnpb.StartRequest) (*yarnpb.StartReply, error) {
	key, err := d.Node.Key(ctx)
	if err != nil {
		return nil, yarnpb.Refuse("%v", err)
	}
	reply := new(yarnpb.StartReply)
	for _, start := range request.GetStarts() {
		token := string(start.GetToken().GetIdentifier())
		claims, err := key.Verify(token)
		if err != nil {
			return nil, hadoopipc.Throw(hadoopipc.InvalidToken, "%v", err)
		}
		id := yarnpb.NewContainerID(claims.GetContainerId())
		if err = cmp.Or(checkOwner(ctx, id), start.GetContext().Check()); err == nil {
			err = d.Node.Start(&api.ContainerStart{Token: token, Spec: (&yarnpb.Launch{Context: start.GetContext()}).Spec()})
		}
		if err != nil {
			reply.Failures = append(reply.Failures, failure(id, err))
		} else {
			reply.Started = append(reply.Started, id)
		}
	}
	return reply, nil
}

// each calls f for the caller's containers, and returns the failures of the rest.
func (d Door) each(ctx context.Context, request *yarnpb.ContainersRequest, f func(*yarnpb.ContainerID, *api.ContainerStatus)) (failures []*yarnpb.Failure) {
	for _, id := range request.GetContainers() {
		if err := checkOwner(ctx, id); err != nil {
			failures = append(failures, failure(id, err))
		} else if status := d.Node.Find(id.Native().String()); status != nil {
			f(id, status)
		} else {
			failures = append(failures, failure(id, yarnpb.Refuse("Container %s is not handled by this NodeManager", id.Native())))
		}
	}
	return failures
}

func (d Door) stop(ctx context.Context, request *yarnpb.ContainersRequest) (*yarnpb.StopReply, error) {
	reply := new(yarnpb.StopReply)
	reply.Failures = d.each(ctx, request, func(id *yarnpb.ContainerID, status *api.ContainerStatus) {
		if status.GetExit() == nil {
			d.Node.Stop(status.GetContainerId())
		}
		reply.Stopped = append(reply.Stopped, id)
	})
	return reply, nil
}

func (d Door) statuses(ctx context.Context, request *yarnpb.ContainersRequest) (*yarnpb.StatusesReply, error) {
	reply := new(yarnpb.StatusesReply)
	reply.Failures = d.each(ctx, request, func(_ *yarnpb.ContainerID, status *api.ContainerStatus) {
		reply.Statuses = append(reply.Statuses, yarnpb.NewContainerStatus(status.GetContainerId(), status.GetExit()))
	})
	return reply, nil
}

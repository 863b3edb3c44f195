package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

// Options records a gRPC server's calls. They must come after those that find the caller.
func (l *Log) Options() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
			reply, err := handler(ctx, request)
			l.record(ctx, info.FullMethod, request, reply, err)
			return reply, err
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
			err := handler(service, stream)
			l.record(stream.Context(), info.FullMethod, nil, nil, err)
			return err
		}),
	}
}

// Call makes and records a call about an application that does not come through gRPC.
func Call[Request, Reply proto.Message](ctx context.Context, l *Log, call func(context.Context, Request) (Reply, error), request Request) (Reply, error) {
	reply, err := call(ctx, request)
	l.record(ctx, "", request, reply, err)
	return reply, err
}

func (l *Log) record(ctx context.Context, method string, request, reply any, err error) {
	// A caller who is over a limit could otherwise flush the log with refusals.
	if l == nil || status.Code(err) == codes.ResourceExhausted {
		return
	}
	action, object, detail := describe(method, request, reply)
	if action == "" {
		return
	}
	caller := auth.FromContext(ctx)
	entry := Entry{Caller: caller.Name, Role: string(caller.Role), Action: action, Object: clip(object), Detail: clip(detail), Outcome: outcome(err)}
	if err != nil {
		entry.Error = clip(rpc.Plain(err).Error())
	}
	l.append(entry)
}

func clip(field string) string { return text.Clip(field, 1024) }

func outcome(err error) string {
	switch code := status.Code(err); {
	case err == nil:
		return "done"
	case errors.Is(err, replica.ErrNotLeader), code == codes.Unavailable, code == codes.Canceled, code == codes.DeadlineExceeded, code == codes.Unknown:
		return "unknown"
	default:
		return "refused"
	}
}

// Actions lists all that are recorded.
var Actions = append(slices.Collect(maps.Values(byMethod)),
	"submit", "kill", "update", "signal", "drain-node", "apply-queues", "add-user", "revoke-user", "issue-join-token", "add-manager")

// byMethod names the calls that a request's type does not tell apart.
var byMethod = map[string]string{
	api.Nodes_ResumeNode_FullMethodName:           "resume-node",
	api.Cluster_Join_FullMethodName:               "join",
	api.Cluster_RemoveManager_FullMethodName:      "remove-manager",
	api.Cluster_TransferLeadership_FullMethodName: "transfer-lead",
	api.Cluster_Backup_FullMethodName:             "backup",
}

// describe returns no action for a call that is not recorded. It never shows a command line, an environment or a token.
func describe(method string, request, reply any) (action, object, detail string) {
	switch r := request.(type) {
	case *api.SubmitRequest:
		accepted, _ := reply.(*api.SubmitResponse)
		return "submit", accepted.GetApplicationId(), fmt.Sprintf("name=%q queue=%s", r.GetSpec().GetName(), accepted.GetQueue())
	case *api.KillApplicationRequest:
		return "kill", r.GetApplicationId(), r.GetReason()
	case *api.UpdateApplicationRequest:
		return "update", r.GetApplicationId(), strings.TrimSpace(setting("queue", r.Queue) + setting("priority", r.Priority) + setting("lifetimeMs", r.LifetimeMs))
	case *api.ContainerSignal:
		return "signal", r.GetContainerId(), fmt.Sprint("signal=", r.GetSignal())
	case *api.DrainNodeRequest:
		return "drain-node", r.GetNodeId(), strings.TrimSpace(setting("timeoutMs", r.TimeoutMs))
	case *api.ApplyQueuesRequest:
		if applied, _ := reply.(*api.ApplyQueuesResponse); !r.GetDryRun() {
			return "apply-queues", "", strings.Join(applied.GetChanges(), "; ")
		}
	case *api.AddUserRequest:
		return "add-user", r.GetName(), fmt.Sprintf("role=%s groups=%s replace=%t", (&api.User{Admin: r.GetAdmin(), Monitor: r.GetMonitor()}).Role(), strings.Join(r.GetGroups(), ","), r.GetReplace())
	case *api.RevokeUserRequest:
		return "revoke-user", r.GetName(), ""
	case *api.CreateJoinTokenRequest:
		return "issue-join-token", "", fmt.Sprintf("role=%s lifetime=%s", r.GetRole(), r.GetLifetime().AsDuration())
	case *api.AddManagerRequest:
		return "add-manager", r.GetAddress(), ""
	case *api.JoinRequest:
		object, detail = r.GetName(), "host="+r.GetHost()
	case *api.NodeRequest:
		object = r.GetNodeId()
	case *api.ManagerRequest:
		object = r.GetName()
	}
	return byMethod[method], object, detail
}

func setting[T any](name string, value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf("%s=%v ", name, *value)
}

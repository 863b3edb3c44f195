package service

import (
	"context"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

// Who may make a call at all. Which applications a caller may touch is the leader's to say.
var (
	admins  = []auth.Role{auth.RoleAdmin}
	people  = []auth.Role{auth.RoleUser, auth.RoleAdmin}
	readers = []auth.Role{auth.RoleUser, auth.RoleAdmin, auth.RoleAttempt}
	// Each manager samples the queues for its web pages.
	samplers = []auth.Role{auth.RoleUser, auth.RoleAdmin, auth.RoleAttempt, auth.RoleManager}
	masters  = []auth.Role{auth.RoleAttempt}
)

type handler[T any] func(*leader.Leader, auth.Principal) (T, error)

func change[T any](ctx context.Context, s *Service, roles []auth.Role, f handler[T]) (none T, err error) {
	caller, err := auth.Require(ctx, roles...)
	if err != nil {
		return none, err
	}
	return Change(ctx, s, func(l *leader.Leader) (T, error) { return f(l, caller) })
}

func read[T any](ctx context.Context, s *Service, roles []auth.Role, f handler[T]) (none T, err error) {
	caller, err := auth.Require(ctx, roles...)
	if err != nil {
		return none, err
	}
	return Read(ctx, s, func(l *leader.Leader) (T, error) { return f(l, caller) })
}

// Submit accepts an application.
func (s *Service) Submit(ctx context.Context, request *api.SubmitRequest) (*api.SubmitResponse, error) {
	caller, err := auth.Require(ctx, people...)
	if err != nil {
		return nil, err
	}
	if err := leader.CheckSubmit(request); err != nil {
		return nil, err
	}
	hashes := api.Artifacts(request.Spec.GetMaster(), request.Spec.GetExecutors().GetTemplate())
	if manifest := request.Spec.GetManifestSha256(); manifest != "" {
		hashes = append(hashes, manifest)
	}
	if err := s.claim(ctx, caller.Name, hashes); err != nil {
		return nil, err
	}
	return Change(ctx, s, func(l *leader.Leader) (*api.SubmitResponse, error) { return l.Submit(caller, request) })
}

// ReserveApplication hands out an id for a later Submit.
func (s *Service) ReserveApplication(ctx context.Context, _ *api.ReserveApplicationRequest) (*api.ReserveApplicationResponse, error) {
	return change(ctx, s, people, func(l *leader.Leader, caller auth.Principal) (*api.ReserveApplicationResponse, error) {
		return &api.ReserveApplicationResponse{ApplicationId: l.Reserve(caller).String()}, nil
	})
}

// GetApplication reports on one application.
func (s *Service) GetApplication(ctx context.Context, request *api.GetApplicationRequest) (*api.Application, error) {
	return read(ctx, s, readers, func(l *leader.Leader, caller auth.Principal) (*api.Application, error) {
		return l.Report(caller, request)
	})
}

// ListApplications returns a page of the applications that the caller may read.
func (s *Service) ListApplications(ctx context.Context, request *api.ListApplicationsRequest) (*api.ListApplicationsResponse, error) {
	return read(ctx, s, readers, func(l *leader.Leader, caller auth.Principal) (*api.ListApplicationsResponse, error) {
		return l.List(caller, request)
	})
}

// KillApplication ends an application.
func (s *Service) KillApplication(ctx context.Context, request *api.KillApplicationRequest) (*api.Application, error) {
	return change(ctx, s, readers, func(l *leader.Leader, caller auth.Principal) (*api.Application, error) {
		return l.Kill(caller, request)
	})
}

// UpdateApplication changes an application's queue, priority or lifetime.
func (s *Service) UpdateApplication(ctx context.Context, request *api.UpdateApplicationRequest) (*api.Application, error) {
	return change(ctx, s, people, func(l *leader.Leader, caller auth.Principal) (*api.Application, error) {
		return l.Update(caller, request)
	})
}

// SignalContainer passes a signal on to a container's node.
func (s *Service) SignalContainer(ctx context.Context, request *api.ContainerSignal) (*api.SignalContainerResponse, error) {
	return change(ctx, s, readers, func(l *leader.Leader, caller auth.Principal) (*api.SignalContainerResponse, error) {
		return &api.SignalContainerResponse{}, l.Signal(caller, request)
	})
}

// GetRecord gives an application's owner what it takes to submit it again.
func (s *Service) GetRecord(ctx context.Context, request *api.ApplicationRequest) (*api.Record, error) {
	return read(ctx, s, people, func(l *leader.Leader, caller auth.Principal) (*api.Record, error) {
		return l.Record(caller, request.GetApplicationId())
	})
}

// GetLogAccess opens an application's logs to the caller.
func (s *Service) GetLogAccess(ctx context.Context, request *api.ApplicationRequest) (*api.LogAccess, error) {
	return read(ctx, s, readers, func(l *leader.Leader, caller auth.Principal) (*api.LogAccess, error) {
		return l.LogAccess(caller, request.GetApplicationId())
	})
}

// ListUsage returns core- and memory-seconds by user and queue.
func (s *Service) ListUsage(ctx context.Context, _ *api.ListUsageRequest) (*api.ListUsageResponse, error) {
	return read(ctx, s, people, func(l *leader.Leader, caller auth.Principal) (*api.ListUsageResponse, error) {
		return &api.ListUsageResponse{Accounts: l.Usage(caller)}, nil
	})
}

// ConfirmAttempt fails unless the caller's attempt is current.
func (s *Service) ConfirmAttempt(ctx context.Context, _ *api.ConfirmAttemptRequest) (*api.ConfirmAttemptResponse, error) {
	return read(ctx, s, masters, func(l *leader.Leader, caller auth.Principal) (*api.ConfirmAttemptResponse, error) {
		return &api.ConfirmAttemptResponse{}, l.ConfirmAttempt(caller)
	})
}

// GetCheckpoint returns the checkpoint of the caller's application.
func (s *Service) GetCheckpoint(ctx context.Context, _ *api.GetCheckpointRequest) (*api.Checkpoint, error) {
	return read(ctx, s, masters, (*leader.Leader).Checkpoint)
}

// SetCheckpoint replaces the checkpoint of the caller's application.
func (s *Service) SetCheckpoint(ctx context.Context, checkpoint *api.Checkpoint) (*api.SetCheckpointResponse, error) {
	return change(ctx, s, masters, func(l *leader.Leader, caller auth.Principal) (*api.SetCheckpointResponse, error) {
		return &api.SetCheckpointResponse{}, l.SetCheckpoint(caller, checkpoint)
	})
}

// Finish ends the caller's application.
func (s *Service) Finish(ctx context.Context, request *api.FinishRequest) (*api.FinishResponse, error) {
	caller, err := auth.Require(ctx, masters...)
	if hash := request.GetEventLogSha256(); err == nil && hash != "" {
		err = s.claim(ctx, caller.Name, []string{hash})
	}
	if err != nil {
		return nil, err
	}
	s.drivers.count(caller.Attempt, request.GetProgress())
	return Change(ctx, s, func(l *leader.Leader) (*api.FinishResponse, error) {
		return &api.FinishResponse{}, l.Finish(caller, request)
	})
}

// ListNodes returns a page of nodes.
func (s *Service) ListNodes(ctx context.Context, request *api.ListNodesRequest) (*api.ListNodesResponse, error) {
	return read(ctx, s, readers, func(l *leader.Leader, _ auth.Principal) (*api.ListNodesResponse, error) { return l.Nodes(request), nil })
}

// GetNode reports on one node.
func (s *Service) GetNode(ctx context.Context, request *api.NodeRequest) (*api.Node, error) {
	return read(ctx, s, readers, func(l *leader.Leader, caller auth.Principal) (*api.Node, error) {
		return l.Node(caller, request.GetNodeId())
	})
}

// DrainNode keeps new containers off a node.
func (s *Service) DrainNode(ctx context.Context, request *api.DrainNodeRequest) (*api.Node, error) {
	return change(ctx, s, admins, func(l *leader.Leader, caller auth.Principal) (*api.Node, error) { return l.Drain(caller, request) })
}

// ResumeNode ends a drain.
func (s *Service) ResumeNode(ctx context.Context, request *api.NodeRequest) (*api.Node, error) {
	return change(ctx, s, admins, func(l *leader.Leader, caller auth.Principal) (*api.Node, error) {
		return l.Resume(caller, request.GetNodeId())
	})
}

package service

import (
	"bytes"
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

// ListQueues reports on every queue.
func (s *Service) ListQueues(ctx context.Context, _ *api.ListQueuesRequest) (*api.ListQueuesResponse, error) {
	return read(ctx, s, samplers, func(l *leader.Leader, _ auth.Principal) (*api.ListQueuesResponse, error) {
		return &api.ListQueuesResponse{Queues: l.Scheduler().Queues()}, nil
	})
}

// GetQueue reports on one queue, with its settings and users.
func (s *Service) GetQueue(ctx context.Context, request *api.GetQueueRequest) (*api.QueueStatus, error) {
	return read(ctx, s, readers, func(l *leader.Leader, _ auth.Principal) (*api.QueueStatus, error) {
		queue, err := l.Scheduler().Queue(request.GetName())
		if err != nil {
			return nil, status.Error(codes.NotFound, err.Error())
		}
		return queue, nil
	})
}

// ApplyQueues replaces the queue file, whole or not at all, and says what that changes.
func (s *Service) ApplyQueues(ctx context.Context, request *api.ApplyQueuesRequest) (*api.ApplyQueuesResponse, error) {
	if _, err := auth.Require(ctx, admins...); err != nil {
		return nil, err
	}
	next, err := scheduler.ParseConfig(request.GetText())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return Change(ctx, s, func(l *leader.Leader) (*api.ApplyQueuesResponse, error) {
		if stranded := l.Scheduler().Stranded(next); len(stranded) > 0 && !request.GetForce() {
			return nil, status.Errorf(codes.FailedPrecondition,
				"applications would lose their queue (%s); stop it and let them finish, or use --force to kill them", strings.Join(stranded, ", "))
		}
		current, text := l.Queues()
		response := &api.ApplyQueuesResponse{Changes: current.Diff(next)}
		if request.GetDryRun() || bytes.Equal(text, request.GetText()) {
			return response, nil
		}
		return response, l.SetQueues(request.GetText())
	})
}

// ExportQueues returns the queue file in force, as it was written.
func (s *Service) ExportQueues(ctx context.Context, _ *api.ExportQueuesRequest) (*api.ExportQueuesResponse, error) {
	return read(ctx, s, admins, func(l *leader.Leader, _ auth.Principal) (*api.ExportQueuesResponse, error) {
		_, text := l.Queues()
		return &api.ExportQueuesResponse{Text: text}, nil
	})
}

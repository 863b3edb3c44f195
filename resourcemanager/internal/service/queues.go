package service

import (
	"context"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

// ListQueues reports on every queue.
func (s *Service) ListQueues(ctx context.Context, _ *api.ListQueuesRequest) (*api.ListQueuesResponse, error) {
	return read(ctx, s, samplers, func(l *leader.Leader, _ auth.Principal) (*api.ListQueuesResponse, error) {
		return &api.ListQueuesResponse{Queues: l.Queues()}, nil
	})
}

// GetQueue reports on one queue, with its settings and users.
func (s *Service) GetQueue(ctx context.Context, request *api.GetQueueRequest) (*api.QueueStatus, error) {
	return read(ctx, s, readers, func(l *leader.Leader, _ auth.Principal) (*api.QueueStatus, error) {
		return l.Queue(request.GetName())
	})
}

// ApplyQueues replaces the queue file, whole or not at all, and says what that changes.
func (s *Service) ApplyQueues(ctx context.Context, request *api.ApplyQueuesRequest) (*api.ApplyQueuesResponse, error) {
	return change(ctx, s, admins, func(l *leader.Leader, _ auth.Principal) (*api.ApplyQueuesResponse, error) {
		return l.ApplyQueues(request)
	})
}

// ExportQueues returns the queue file in force, as it was written.
func (s *Service) ExportQueues(ctx context.Context, _ *api.ExportQueuesRequest) (*api.ExportQueuesResponse, error) {
	return read(ctx, s, admins, func(l *leader.Leader, _ auth.Principal) (*api.ExportQueuesResponse, error) {
		return &api.ExportQueuesResponse{Text: l.QueueFile()}, nil
	})
}

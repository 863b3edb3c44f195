package admin

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/suggest"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/audit"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

const (
	maxAuditEntries = 10_000
	auditTimeout    = 30 * time.Second
)

// ListAudit implements api.ClusterServer.
func (s *Service) ListAudit(ctx context.Context, request *api.AuditRequest) (*api.AuditResponse, error) {
	if _, err := auth.Require(ctx, auth.RoleAdmin); err != nil {
		return nil, err
	}
	if limit := request.GetLimit(); limit < 1 || limit > maxAuditEntries {
		return nil, status.Errorf(codes.InvalidArgument, "the limit must be from 1 to %d, not %d", maxAuditEntries, limit)
	}
	if action := request.GetAction(); action != "" && !slices.Contains(audit.Actions, action) {
		return nil, status.Error(codes.InvalidArgument, suggest.Unknown("action", text.Clip(action, 80), audit.Actions).Error())
	}
	merged := new(api.AuditResponse)
	for _, part := range forEach(s.Replica.Members(), func(m replica.Member) *api.AuditResponse {
		part, err := ask(ctx, s, m, auditTimeout, api.PeerClient.ReadAudit, request)
		if err != nil {
			return &api.AuditResponse{Unread: []string{m.Name + ": " + brief(err)}}
		}
		return part
	}) {
		merged.Entries, merged.Unread = append(merged.Entries, part.GetEntries()...), append(merged.Unread, part.GetUnread()...)
	}
	slices.SortStableFunc(merged.Entries, func(a, b *api.AuditEntry) int { return a.GetTime().AsTime().Compare(b.GetTime().AsTime()) })
	merged.Entries = merged.Entries[max(0, len(merged.Entries)-int(request.GetLimit())):]
	return merged, nil
}

// ReadAudit implements api.PeerServer.
func (s *Service) ReadAudit(_ context.Context, request *api.AuditRequest) (*api.AuditResponse, error) {
	entries, err := s.Audit.Read(request)
	return &api.AuditResponse{Entries: entries}, err
}

package admin

import (
	"context"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

const answerTimeout = 3 * time.Second

// ask makes one call to a member.
func ask[Request, Response any](ctx context.Context, s *Service, m replica.Member, timeout time.Duration,
	call func(api.PeerClient, context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (response Response, err error) {
	conn, err := s.Peers.Fresh(m.Address)
	if err != nil {
		return response, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return call(api.NewPeerClient(conn), ctx, request)
}

func (s *Service) describe(ctx context.Context, m replica.Member) *api.Manager {
	manager, err := ask(ctx, s, m, answerTimeout, api.PeerClient.Describe, &emptypb.Empty{})
	if err != nil {
		manager = &api.Manager{Unreachable: brief(err)}
	} else if manager.GetName() != m.Name {
		manager = &api.Manager{Unreachable: "that address leads to " + manager.GetName()}
	}
	manager.Name, manager.Address, manager.Voter, manager.Leader = m.Name, m.Address, m.Voter, m.Name == s.Identity.Name
	return manager
}

func (s *Service) describeAll(ctx context.Context) []*api.Manager {
	return forEach(s.Replica.Members(), func(m replica.Member) *api.Manager { return s.describe(ctx, m) })
}

// brief keeps the last clause of a connection's failure, such as "connection refused".
func brief(err error) string {
	if status.Code(err) == codes.DeadlineExceeded {
		return "no answer in time"
	}
	clauses := strings.Split(rpc.Plain(err).Error(), ": ")
	return strings.Trim(clauses[len(clauses)-1], `"`)
}

func forEach[T any](members []replica.Member, f func(replica.Member) T) []T {
	results := make([]T, len(members))
	var wg sync.WaitGroup
	for i, m := range members {
		wg.Go(func() { results[i] = f(m) })
	}
	wg.Wait()
	return results
}

package admin

import (
	"context"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bobbin-cluster/bobbin/internal/inject"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

// Ping implements api.ClusterServer.
func (*Service) Ping(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

// ReadClock implements api.PeerServer.
func (*Service) ReadClock(context.Context, *emptypb.Empty) (*timestamppb.Timestamp, error) {
	return timestamppb.New(inject.Now()), nil
}

// Clocks returns the number of voters, and their wall clocks as they answer, this manager's first.
func (s *Service) Clocks(ctx context.Context) (int, iter.Seq[time.Time]) {
	others := slices.DeleteFunc(s.Replica.Voters(), func(m replica.Member) bool { return m.Name == s.Identity.Name })
	answers := make(chan *timestamppb.Timestamp, len(others))
	for _, m := range others {
		go func() {
			answer, _ := ask(ctx, s, m, answerTimeout, api.PeerClient.ReadClock, &emptypb.Empty{}) // One that is away has no say.
			answers <- answer
		}()
	}
	return len(others) + 1, func(yield func(time.Time) bool) {
		for i, more := 0, yield(inject.Now()); more && i < len(others); i++ {
			if answer := <-answers; answer != nil {
				more = yield(answer.AsTime())
			}
		}
	}
}

package hadoop

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// line is the stream that the door holds to the leader on a master's behalf. It keeps what the
// leader pushes until the master next calls, which one that is alive does within its timeout.
type line struct {
	ctx      context.Context // ends with the stream, for the stream's reason
	requests chan *api.AllocateRequest
	arrived  chan struct{}

	mu   sync.Mutex
	news []*api.AllocateResponse
}

func newLine(ctx context.Context) *line {
	return &line{ctx: ctx, requests: make(chan *api.AllocateRequest, 1), arrived: make(chan struct{}, 1)}
}

// Context, Recv and Send are the leader's end.

func (l *line) Context() context.Context { return l.ctx }

func (l *line) Recv() (*api.AllocateRequest, error) {
	select {
	case request := <-l.requests:
		return request, nil
	case <-l.ctx.Done():
		return nil, l.ctx.Err()
	}
}

func (l *line) Send(response *api.AllocateResponse) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.news = append(l.news, response)
	select {
	case l.arrived <- struct{}{}:
	default:
	}
	return nil
}

// err is nil while the stream lasts.
func (l *line) err() error {
	cause := context.Cause(l.ctx)
	if _, isStatus := status.FromError(cause); !isStatus {
		return status.FromContextError(cause).Err()
	}
	return cause
}

// post drops a request if the stream has ended, which the master's next call finds out.
func (l *line) post(request *api.AllocateRequest) {
	select {
	case l.requests <- request:
	case <-l.ctx.Done():
	}
}

// await returns the first news that matches, or nil once the time is up or the stream has ended.
func (l *line) await(timeUp <-chan time.Time, matches func(*api.AllocateResponse) bool) *api.AllocateResponse {
	for {
		if found := l.peek(matches); found != nil {
			return found
		}
		select {
		case <-l.arrived:
		case <-timeUp:
			return nil
		case <-l.ctx.Done():
			return nil
		}
	}
}

func (l *line) peek(matches func(*api.AllocateResponse) bool) *api.AllocateResponse {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := slices.IndexFunc(l.news, matches); at >= 0 {
		return l.news[at]
	}
	return nil
}

func (l *line) take() (news []*api.AllocateResponse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	news, l.news = l.news, nil
	return news
}

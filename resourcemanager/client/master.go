package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// ErrAttemptOver means that the application has ended, or that another attempt has taken this one's place.
var ErrAttemptOver = errors.New("the attempt is over")

// MasterOptions is what a master says of itself.
type MasterOptions struct {
	// TrackingURL is its web page, if it has one.
	TrackingURL string
}

// MasterSession is an application master's line to the resource manager. It rides out
// failovers: requests are restated, and each grant and completion arrives exactly once.
// Methods without a context never block, and a message must not be changed once passed.
type MasterSession struct {
	client     *Client
	masters    api.MastersClient
	options    MasterOptions
	talk       *conversation[api.AllocateRequest, api.AllocateResponse]
	events     chan *api.AllocateResponse
	registered *api.MasterRegistered
	ready      chan struct{} // closed once registered is set
	stop       context.CancelFunc
	done       chan struct{} // closed once err is set
	err        error
	writes     atomic.Uint64

	// What a new stream restates, under talk.mu.
	asks      map[uint32]*api.Ask
	held      map[string]bool // live containers; true once released
	excluded  *api.ExcludedNodes
	executors *api.Executors
	progress  *api.Progress
	cursor    *api.Cursor
}

// RegisterMaster opens the session of the attempt whose credential the client holds.
// The context bounds the registration alone; the session lasts until Close.
func (c *Client) RegisterMaster(ctx context.Context, options MasterOptions) (*MasterSession, error) {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &MasterSession{
		client:  c,
		masters: api.NewMastersClient(c.Leader()),
		options: options,
		talk:    newConversation[api.AllocateRequest, api.AllocateResponse](),
		events:  make(chan *api.AllocateResponse, 16),
		ready:   make(chan struct{}),
		stop:    stop,
		done:    make(chan struct{}),
		asks:    map[uint32]*api.Ask{},
		held:    map[string]bool{},
	}
	go func() {
		defer close(s.events)
		defer close(s.done)
		err := c.DoForever(life, func(ctx context.Context, conn grpc.ClientConnInterface) error {
			return s.talk.hold(ctx, api.NewMastersClient(conn).Allocate, s.greeting, s.hear)
		})
		if life.Err() == nil {
			s.err = attemptError(err)
		}
	}()
	select {
	case <-s.ready:
		return s, nil
	case <-s.done:
		stop()
		return nil, s.err
	case <-ctx.Done():
		s.Close()
		return nil, context.Cause(ctx)
	}
}

func (s *MasterSession) greeting() *api.AllocateRequest {
	s.talk.mu.Lock()
	defer s.talk.mu.Unlock()
	var releases []string
	for id, released := range s.held {
		if released {
			releases = append(releases, id)
		}
	}
	return &api.AllocateRequest{
		Asks:        slices.Collect(maps.Values(s.asks)),
		Releases:    releases,
		Excluded:    s.excluded,
		Executors:   s.executors,
		Progress:    s.progress,
		Cursor:      s.cursor,
		TrackingUrl: s.options.TrackingURL,
	}
}

func (s *MasterSession) hear(ctx context.Context, response *api.AllocateResponse) {
	if registered := response.GetRegistered(); registered != nil {
		s.talk.beatEvery(registered.GetHeartbeatIntervalMs())
		if s.registered == nil {
			s.registered = registered
			close(s.ready)
		}
	}
	// After a dropped response, later ones must be dropped too: the next stream sends them all again.
	if ctx.Err() != nil || len(response.Grants)+len(response.Completions)+len(response.Notices)+len(response.Refusals) == 0 {
		return
	}
	s.talk.mu.Lock()
	for _, grant := range response.Grants {
		s.held[grant.GetContainerId()] = false
	}
	for _, completion := range response.Completions {
		delete(s.held, completion.GetContainerId())
	}
	s.talk.mu.Unlock()
	cursor := response.GetCursor()
	select {
	case s.events <- response:
		s.talk.mu.Lock()
		s.cursor, s.talk.pending.Cursor = cursor, cursor
		s.talk.mu.Unlock()
	case <-ctx.Done():
	}
}

// Registered says which attempt this is.
func (s *MasterSession) Registered() *api.MasterRegistered { return s.registered }

// Events delivers grants, notices, completions and refusals. It is closed when the session is over.
func (s *MasterSession) Events() <-chan *api.AllocateResponse { return s.events }

// Err says why Events was closed. It is nil before that, and after Close.
func (s *MasterSession) Err() error {
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

// Ask adds asks, or replaces those with the same ids. See [api.Ask] for how they count.
func (s *MasterSession) Ask(asks ...*api.Ask) {
	s.talk.change(func(request *api.AllocateRequest) {
		for _, ask := range asks {
			s.asks[ask.GetId()] = ask
			request.Asks = slices.DeleteFunc(request.Asks, func(unsent *api.Ask) bool { return unsent.GetId() == ask.GetId() })
			request.Asks = append(request.Asks, ask)
		}
	})
}

// Exclude replaces the list of nodes, by id or host, on which nothing more is to be granted.
func (s *MasterSession) Exclude(nodes []string) {
	s.talk.change(func(request *api.AllocateRequest) {
		s.excluded = &api.ExcludedNodes{Nodes: slices.Clone(nodes)}
		request.Excluded = s.excluded
	})
}

// SetExecutors has the resource manager keep that many executors running. A nil template keeps the last one.
func (s *MasterSession) SetExecutors(executors *api.Executors) {
	s.talk.change(func(request *api.AllocateRequest) {
		s.executors = withTemplate(executors, s.executors)
		request.Executors = withTemplate(executors, request.Executors)
	})
}

func withTemplate(executors, earlier *api.Executors) *api.Executors {
	if executors.GetTemplate() != nil {
		return executors
	}
	return &api.Executors{Template: earlier.GetTemplate(), Count: executors.GetCount()}
}

// Release gives containers back, started or not. A completion follows for each that had not ended.
func (s *MasterSession) Release(containerIDs ...string) {
	s.talk.change(func(request *api.AllocateRequest) {
		for _, id := range containerIDs {
			if released, live := s.held[id]; live && !released {
				s.held[id] = true
				request.Releases = append(request.Releases, id)
			}
		}
	})
}

// SetProgress replaces what status and why show of the application's work.
func (s *MasterSession) SetProgress(progress *api.Progress) {
	s.talk.change(func(request *api.AllocateRequest) { s.progress, request.Progress = progress, progress })
}

// Confirm returns nil only if this attempt was still the current one during the call.
func (s *MasterSession) Confirm(ctx context.Context) error {
	_, err := s.masters.ConfirmAttempt(ctx, &api.ConfirmAttemptRequest{})
	return attemptError(err)
}

// Checkpoint returns what this attempt or an earlier one last stored, or nothing.
func (s *MasterSession) Checkpoint(ctx context.Context) ([]byte, error) {
	checkpoint, err := s.masters.GetCheckpoint(ctx, &api.GetCheckpointRequest{})
	return checkpoint.GetData(), attemptError(err)
}

// SetCheckpoint stores up to [api.MaxCheckpointBytes] in the replicated log.
func (s *MasterSession) SetCheckpoint(ctx context.Context, data []byte) error {
	_, err := s.masters.SetCheckpoint(ctx, &api.Checkpoint{Data: data, Sequence: s.writes.Add(1)})
	return attemptError(err)
}

// Finish ends the application with no further attempt, stops its other containers and
// ends the session. The master's process then has a few seconds to exit by itself.
// It outlasts any outage, since the outcome would be lost: only the end of ctx makes it give up.
func (s *MasterSession) Finish(ctx context.Context, status api.FinalStatus, exitCode int32, diagnostics string) error {
	return s.FinishWith(ctx, &api.FinishRequest{Status: status, ExitCode: exitCode, Diagnostics: diagnostics})
}

// FinishWith is Finish with every field of the request, such as the event log.
func (s *MasterSession) FinishWith(ctx context.Context, request *api.FinishRequest) error {
	request = proto.CloneOf(request)
	request.Diagnostics = api.ClipDiagnostics(request.Diagnostics)
	s.talk.mu.Lock()
	request.Progress = cmp.Or(request.Progress, s.progress)
	s.talk.mu.Unlock()
	return attemptError(s.client.DoForever(ctx, func(ctx context.Context, conn grpc.ClientConnInterface) error {
		_, err := api.NewMastersClient(conn).Finish(ctx, request)
		return err
	}))
}

// Close hangs up without finishing. An unmanaged master's application fails soon after.
func (s *MasterSession) Close() {
	s.stop()
	<-s.done
}

// attemptOverError is ErrAttemptOver in the resource manager's words.
type attemptOverError string

func (e attemptOverError) Error() string { return string(e) }
func (attemptOverError) Unwrap() error   { return ErrAttemptOver }

func attemptError(err error) error {
	if refusal := status.Convert(err); refusal.Code() == codes.FailedPrecondition {
		return attemptOverError(refusal.Message())
	}
	return err
}

package hadoop

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// A YARN master keeps no cursor, so the door keeps one for it in its application's checkpoint.
// That is how a new leader tells it of each grant and completion exactly once.

// ledger is an attempt's checkpoint.
type ledger struct {
	*yarnpb.Delivery
	sequence uint64
}

// loadLedger fails unless the caller's attempt is current.
func (d *Door) loadLedger(ctx context.Context) (*ledger, error) {
	checkpoint, err := d.config.Service.GetCheckpoint(ctx, &api.GetCheckpointRequest{})
	l := &ledger{new(yarnpb.Delivery), checkpoint.GetSequence()}
	if err == nil && l.sequence > 0 { // Else it is an earlier attempt's.
		err = proto.Unmarshal(checkpoint.GetData(), l.Delivery)
	}
	return l, err
}

func (d *Door) saveLedger(ctx context.Context, l *ledger, next *yarnpb.Delivery) error {
	data, err := proto.Marshal(next)
	if err != nil {
		return err
	}
	l.Delivery, l.sequence = next, l.sequence+1
	_, err = d.config.Service.SetCheckpoint(ctx, &api.Checkpoint{Data: data, Sequence: l.sequence})
	return err
}

// resync has a master that this leader does not know register again, and restate what it wants.
// First it settles whether the last reply with news arrived, which only this call shows.
func (d *Door) resync(ctx context.Context, request *yarnpb.AllocateRequest) error {
	l, err := d.loadLedger(ctx)
	if err == nil && l.ReplyId != nil {
		settled := &yarnpb.Delivery{After: l.GetAfter()}
		if nextReplyID(request.GetReplyId()) == l.GetReplyId() {
			settled.After = l.GetBefore()
		}
		err = d.saveLedger(ctx, l, settled)
	}
	if err != nil {
		return err
	}
	return hadoopipc.Throw(notRegistered, "%s has not registered with this leader", auth.FromContext(ctx))
}

func (d *Door) session(ctx context.Context) *session {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sessions[auth.FromContext(ctx).Attempt]
}

func (d *Door) register(ctx context.Context, request *yarnpb.RegisterRequest) (*yarnpb.RegisterReply, error) {
	s := d.session(ctx)
	if s == nil {
		var err error
		if s, err = d.open(ctx, request); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil { // Until then, the call may be a repeat whose reply was lost.
		return nil, hadoopipc.Throw(invalidMasterRequest, "Application Master is already registered : %s", s.attempt.Application)
	}
	largest, err := d.largest(ctx, s.registered.GetQueue())
	if err != nil {
		return nil, err
	}
	reply := &yarnpb.RegisterReply{Largest: yarnpb.NewResource(largest), Queue: new(QueuePath(s.registered.GetQueue())), ScheduledResources: []int32{0, 1}}
	addType := func(name, unit string) {
		reply.ResourceTypes = append(reply.ResourceTypes, &yarnpb.ResourceType{Name: &name, Unit: &unit, Kind: new(int32(0))})
	}
	addType(yarnpb.MemoryName, "Mi")
	addType(yarnpb.CoresName, "")
	for _, name := range slices.Sorted(maps.Keys(largest.GetNamed())) {
		addType(yarnpb.ResourceName(name), "")
	}
	return reply, nil
}

// open starts a stream that outlives the call. It ends with the attempt or the term.
func (d *Door) open(ctx context.Context, request *yarnpb.RegisterRequest) (*session, error) {
	l, err := d.loadLedger(ctx)
	if err != nil {
		return nil, err
	}
	caller := auth.FromContext(ctx)
	life, end := context.WithCancelCause(auth.NewContext(context.Background(), caller))
	s := newSession(caller.Attempt, newLine(life), l)
	s.line.post(&api.AllocateRequest{
		Cursor: s.cursor, Host: valid(request.GetHost()), RpcPort: request.GetPort(), TrackingUrl: trackingURL(request.GetTrackingUrl()),
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	d.mu.Lock()
	d.sessions[caller.Attempt] = s
	d.mu.Unlock()
	go func() {
		err := d.config.Service.Allocate(s.line)
		d.mu.Lock()
		defer d.mu.Unlock()
		if end(err); d.sessions[caller.Attempt] == s {
			delete(d.sessions, caller.Attempt)
		}
	}()
	first := s.line.await(nil, func(response *api.AllocateResponse) bool { return response.GetRegistered() != nil })
	if first == nil {
		return nil, s.line.err()
	}
	s.registered, s.asks = first.GetRegistered(), newAskBook(first.GetRegistered().GetGranted())
	s.post(s.digest()) // Frees the room of grants that an earlier leader never delivered.
	return s, nil
}

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// trackingURL supplies the scheme, which YARN lets a master leave out.
func trackingURL(text string) string {
	switch text = valid(strings.TrimSpace(text)); {
	case text == "" || text == unknown:
		return ""
	case strings.Contains(text, "://"):
		return text
	default:
		return "http://" + text
	}
}

func (d *Door) allocate(ctx context.Context, request *yarnpb.AllocateRequest) (*yarnpb.AllocateReply, error) {
	s := d.session(ctx)
	if s == nil {
		return nil, d.resync(ctx, request)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Reading also proves that this manager still leads, at least once a second.
	cluster, err := d.overview.get(ctx)
	if err == nil {
		err = s.line.err()
	}
	if err != nil {
		return nil, err
	}
	if s.last == nil || nextReplyID(request.GetReplyId()) != s.last.GetReplyId() {
		if err := s.advance(request, cluster); err != nil {
			return nil, err
		}
	}
	if s.unsaved != nil {
		if err := d.saveLedger(ctx, s.ledger, s.unsaved); err != nil {
			return nil, err
		}
		s.unsaved = nil
	}
	return s.last, nil
}

var finalStatuses = map[yarnpb.FinalStatus]api.FinalStatus{
	yarnpb.FinalStatus_FINAL_SUCCEEDED: api.FinalStatus_FINAL_STATUS_SUCCEEDED,
	yarnpb.FinalStatus_FINAL_ENDED:     api.FinalStatus_FINAL_STATUS_SUCCEEDED,
	yarnpb.FinalStatus_FINAL_FAILED:    api.FinalStatus_FINAL_STATUS_FAILED,
	yarnpb.FinalStatus_FINAL_KILLED:    api.FinalStatus_FINAL_STATUS_KILLED,
}

func (d *Door) finish(ctx context.Context, request *yarnpb.FinishRequest) (*yarnpb.Done, error) {
	result, stated := finalStatuses[request.GetStatus()]
	diagnostics := request.GetDiagnostics()
	if !stated {
		result, diagnostics = api.FinalStatus_FINAL_STATUS_FAILED, strings.TrimSpace("the master gave no final status\n"+diagnostics)
	}
	_, err := d.config.Service.Finish(ctx, &api.FinishRequest{
		Status: result, Diagnostics: api.ClipDiagnostics(diagnostics), TrackingUrl: trackingURL(request.GetTrackingUrl()),
	})
	return &yarnpb.Done{Done: new(true)}, err
}

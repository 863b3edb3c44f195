package leader

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

const maxSignal = 64

func (l *Leader) nextID() api.ApplicationID {
	return api.ApplicationID{Cluster: l.tookOverMs, Number: l.cluster.NextApplication()}
}

// Reserve sets an id aside for a later Submit by the caller.
func (l *Leader) Reserve(caller auth.Principal) api.ApplicationID {
	id := l.nextID()
	l.do(&statepb.Op{Change: &statepb.Op_Reserve{Reserve: &statepb.Reserve{App: id.Number, User: caller.Name, LeaderMs: id.Cluster}}})
	return id
}

// Submit accepts an application, or returns the one that the same request made before.
// The request has passed [CheckSubmit], which needs no leader and so is kept out of its rounds.
func (l *Leader) Submit(caller auth.Principal, request *api.SubmitRequest) (*api.SubmitResponse, error) {
	var err error
	id, requestID := l.nextID(), request.RequestId
	if request.ApplicationId != "" {
		if id, err = api.ParseApplicationID(request.ApplicationId); err != nil {
			return nil, invalid(err)
		}
		requestID = id.String()
	}
	record := l.cluster.Submitted(caller.Name, requestID)
	if record == nil {
		if request.ApplicationId != "" && !l.cluster.Reserved(caller.Name, id) {
			return nil, status.Errorf(codes.NotFound, "%s is not reserved for %s: ask for a new id", id, caller)
		}
		record, err = l.admit(&statepb.Submit{
			App: id.Number, LeaderMs: id.Cluster, RequestId: requestID, User: caller.Name, Queue: request.Spec.Queue, Spec: request.Spec,
		})
		if err != nil {
			return nil, err
		}
	}
	response := &api.SubmitResponse{ApplicationId: record.ID().String(), Queue: record.Queue}
	if record.Unmanaged() {
		response.AttemptCredential = l.config.Credential(record.User, record.AttemptID().String())
	}
	return response, nil
}

func (l *Leader) admit(op *statepb.Submit) (record *state.Application, err error) {
	candidate := schedulerApplication(op, l.now, 0)
	candidate.Groups = l.config.Groups(op.User)
	if op.Queue, err = l.scheduler.Admit(candidate); err != nil {
		return nil, refusal(err)
	}
	l.do(&statepb.Op{Change: &statepb.Op_Submit{Submit: op}})
	record = l.cluster.Application(op.App)
	l.adoptApplication(record)
	l.note("application submitted", "application", candidate.Name, "user", op.User, "queue", op.Queue)
	return record, nil
}

func refusal(err error) error {
	switch {
	case errors.Is(err, scheduler.ErrDenied):
		return status.Error(codes.PermissionDenied, err.Error())
	case errors.Is(err, scheduler.ErrFull):
		return status.Error(codes.ResourceExhausted, err.Error())
	default:
		return invalid(err)
	}
}

func schedulerApplication(op *statepb.Submit, submitted time.Time, lastContainer uint32) scheduler.Application {
	executor := op.Spec.GetExecutorSize()
	if template := op.Spec.GetExecutors().GetTemplate(); template != nil {
		executor = template.GetSize()
	}
	return scheduler.Application{
		ID: scheduler.AppID(op.App), Name: api.ApplicationID{Cluster: op.LeaderMs, Number: op.App}.String(), User: op.User, Queue: op.Queue,
		Priority: op.Spec.GetPriority(), Submitted: submitted, LastSeq: uint64(lastContainer),
		Master: op.Spec.GetMaster().GetSize(), Executor: executor, Labels: op.Spec.GetLabels(), MasterLabels: op.Spec.GetMasterLabels(),
		StartDeadline: time.Duration(op.Spec.GetStartDeadlineMs()) * time.Millisecond,
		Lifetime:      time.Duration(op.Spec.GetLifetimeMs()) * time.Millisecond,
	}
}

// Kill ends an application, unless it has ended.
func (l *Leader) Kill(caller auth.Principal, request *api.KillApplicationRequest) (*api.Application, error) {
	record, err := l.open(caller, request.GetApplicationId())
	if err != nil {
		return nil, err
	}
	if !record.Ended() {
		why := "killed by " + caller.Name
		if request.Reason != "" {
			why += ": " + request.Reason
		}
		l.note("application killed", "application", record.ID().String(), "by", caller.String())
		l.end(&statepb.End{App: record.App, Status: api.FinalStatus_FINAL_STATUS_KILLED, Diagnostics: why})
	}
	return l.report(l.cluster.Application(record.App)), nil
}

// Update changes the queue, priority or lifetime of an application that has not ended.
func (l *Leader) Update(caller auth.Principal, request *api.UpdateApplicationRequest) (*api.Application, error) {
	record, err := l.open(caller, request.GetApplicationId())
	switch {
	case err != nil:
		return nil, err
	case record.Ended():
		return nil, l.attemptOver(record, record.Attempt().Number)
	case !validMilliseconds(request.GetLifetimeMs()):
		return nil, invalid(errors.New("a lifetime must be between 0 and 100 years"))
	}
	op := &statepb.Update{App: record.App, Queue: record.Queue, Priority: record.Spec.GetPriority(), LifetimeMs: record.Spec.GetLifetimeMs()}
	if request.Queue != nil {
		op.Queue = *request.Queue
	}
	if request.Priority != nil {
		op.Priority = *request.Priority
	}
	if request.LifetimeMs != nil {
		op.LifetimeMs = *request.LifetimeMs
	}
	changed := schedulerApplication(record.Submit, time.UnixMilli(record.SubmittedMs), record.LastContainer)
	changed.Groups, changed.Queue, changed.Priority = l.config.Groups(record.User), op.Queue, op.Priority
	changed.Lifetime = time.Duration(op.LifetimeMs) * time.Millisecond
	if op.Queue, err = l.scheduler.UpdateApplication(changed); err != nil {
		return nil, refusal(err)
	}
	l.do(&statepb.Op{Change: &statepb.Op_Update{Update: op}})
	l.note("application updated", "application", changed.Name, "by", caller.String(), "queue", op.Queue, "priority", op.Priority, "lifetime", changed.Lifetime)
	app, record := l.application(record.App)
	l.changed(app, true)
	return l.report(record), nil
}

// Signal has a node signal a container's program.
func (l *Leader) Signal(caller auth.Principal, request *api.ContainerSignal) error {
	id, err := api.ParseContainerID(request.GetContainerId())
	if err != nil {
		return invalid(err)
	}
	if _, err := l.open(caller, id.Attempt.Application.String()); err != nil {
		return err
	}
	if request.Signal < 1 || request.Signal > maxSignal {
		return invalid(fmt.Errorf("a signal is a number from 1 to %d, not %d", maxSignal, request.Signal))
	}
	container, live := l.cluster.FindContainer(request.ContainerId)
	if !live {
		return status.Errorf(codes.NotFound, "%s is not running", id)
	}
	n := l.nodeByNumber[container.Node]
	orders := l.order(n, itemWeight)
	if orders == nil {
		return status.Errorf(codes.FailedPrecondition, "%s is on node %s, which is out of touch", id, n.id())
	}
	orders.Signals = append(orders.Signals, &api.ContainerSignal{ContainerId: id.String(), Signal: request.Signal})
	l.note("container signalled", "container", id.String(), "signal", request.Signal, "by", caller.String())
	return nil
}

// Record returns what it takes to go on where an application left off. That may hold
// secrets, so not even an administrator gets another's.
func (l *Leader) Record(caller auth.Principal, id string) (*api.Record, error) {
	record, err := l.open(caller, id)
	if err != nil {
		return nil, err
	}
	if caller.Name != record.User || caller.Role == auth.RoleAttempt {
		return nil, status.Errorf(codes.PermissionDenied, "only its owner, %s, may read how %s was submitted", record.User, id)
	}
	return &api.Record{Record: record.Spec.GetRecord(), ManifestSha256: record.Spec.GetManifestSha256(), Checkpoint: record.Checkpoint}, nil
}

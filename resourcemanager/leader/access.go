package leader

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

func (l *Leader) find(text string) (*state.Application, error) {
	id, err := api.ParseApplicationID(text)
	if err != nil {
		return nil, invalid(err)
	}
	return l.findID(id)
}

func (l *Leader) findID(id api.ApplicationID) (*state.Application, error) {
	switch record := l.cluster.Application(id.Number); {
	case record != nil && record.ID() == id:
		return record, nil
	case record == nil && id.Number > 0 && id.Number < l.cluster.NextApplication():
		return nil, status.Errorf(codes.NotFound, "this cluster has no %s, or no longer remembers it", id)
	default:
		return nil, status.Errorf(codes.NotFound, "this cluster has no %s", id)
	}
}

// open finds an application that the caller may read and kill.
func (l *Leader) open(caller auth.Principal, id string) (*state.Application, error) {
	record, err := l.find(id)
	if err == nil && !l.mayAccess(caller, record) {
		return nil, status.Errorf(codes.PermissionDenied, "%s has no access to %s: that takes its owner, or an administrator of its queue", caller, id)
	}
	return record, err
}

func (l *Leader) mayAccess(caller auth.Principal, record *state.Application) bool {
	switch caller.Role {
	case auth.RoleAdmin:
		return true
	case auth.RoleUser:
		return caller.Name == record.User || l.scheduler.Config().CanAdminister(caller.Name, l.config.Groups(caller.Name), record.Queue)
	case auth.RoleAttempt:
		return caller.Attempt == record.AttemptID().String()
	default:
		return false
	}
}

func (l *Leader) attemptOf(caller auth.Principal) (*state.Application, uint32, error) {
	id, err := api.ParseAttemptID(caller.Attempt)
	if caller.Role != auth.RoleAttempt || err != nil {
		return nil, 0, status.Errorf(codes.PermissionDenied, "%s is not an application's master", caller)
	}
	record, err := l.findID(id.Application)
	if err != nil {
		return nil, 0, status.Error(codes.FailedPrecondition, status.Convert(err).Message())
	}
	return record, id.Number, nil
}

func (l *Leader) currentAttempt(caller auth.Principal) (*state.Application, error) {
	record, attempt, err := l.attemptOf(caller)
	if err == nil && !record.Current(attempt) {
		return nil, l.attemptOver(record, attempt)
	}
	return record, err
}

// ConfirmAttempt fails unless the caller is the master of a current attempt.
func (l *Leader) ConfirmAttempt(caller auth.Principal) error {
	_, err := l.currentAttempt(caller)
	return err
}

func (l *Leader) attemptOver(record *state.Application, attempt uint32) error {
	id := record.ID()
	if attempt != record.Attempt().Number {
		return status.Errorf(codes.FailedPrecondition, "attempt %d of %s is over: attempt %d took its place", attempt, id, record.Attempt().Number)
	}
	why, _, _ := strings.Cut(record.Outcome.GetDiagnostics(), "\n")
	if why != "" {
		why = ": " + why
	}
	return status.Errorf(codes.FailedPrecondition, "%s has ended as %s%.500s", id, record.State().Text(), why)
}

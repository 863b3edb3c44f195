package leader

import (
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

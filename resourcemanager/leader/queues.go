package leader

import (
	"bytes"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// Queues reports on every queue, parents first.
func (l *Leader) Queues() []*api.QueueStatus { return l.scheduler.Queues() }

// Queue reports on one queue, with its settings and users.
func (l *Leader) Queue(name string) (*api.QueueStatus, error) {
	queue, err := l.scheduler.Queue(name)
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	return queue, nil
}

// Largest is the most that one container could have in a queue, or with none named, anywhere.
func (l *Leader) Largest(queue string) (*api.Resources, error) {
	size, err := l.scheduler.Largest(queue)
	if err != nil {
		return nil, invalid(err)
	}
	return size, nil
}

// QueueFile returns the queue file in force, as it was written.
func (l *Leader) QueueFile() []byte { return l.cluster.Queues() }

// ApplyQueues replaces the queue file, whole or not at all, and says what that changes.
// The caller is an administrator.
func (l *Leader) ApplyQueues(request *api.ApplyQueuesRequest) (*api.ApplyQueuesResponse, error) {
	next, err := scheduler.ParseConfig(request.GetText())
	if err != nil {
		return nil, invalid(err)
	}
	if stranded := l.scheduler.Stranded(next); len(stranded) > 0 && !request.GetForce() {
		return nil, status.Errorf(codes.FailedPrecondition,
			"applications would lose their queue (%s); stop it and let them finish, or use --force to kill them", strings.Join(stranded, ", "))
	}
	response := &api.ApplyQueuesResponse{Changes: l.scheduler.Config().Diff(next)}
	if !request.GetDryRun() && !bytes.Equal(l.QueueFile(), request.GetText()) {
		l.do(&statepb.Op{Change: &statepb.Op_SetQueues{SetQueues: request.GetText()}})
		l.scheduler.SetConfig(next)
	}
	return response, nil
}

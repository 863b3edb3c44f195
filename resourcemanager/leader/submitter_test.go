package leader_test

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

func TestReservedIDOutlivesAFailoverAndServesItsUserOnce(t *testing.T) {
	w := newWorld(t, 8)
	var ids []string
	w.decide(func() {
		for range state.MaxReservations + 1 {
			ids = append(ids, w.leader.Reserve(alice).String())
		}
	})
	w.submit(bob, managed())
	w.failover()
	submit := func(user auth.Principal, id string) (*api.SubmitResponse, error) {
		return try(w, func() (*api.SubmitResponse, error) {
			return w.leader.Submit(user, &api.SubmitRequest{ApplicationId: id, Spec: managed()})
		})
	}
	_, err := submit(alice, ids[0])
	refused(t, err, codes.NotFound, "not reserved")
	for range 2 {
		_, err = submit(bob, ids[1])
		refused(t, err, codes.NotFound, "not reserved for user bob")
		response, err := submit(alice, ids[1])
		w.must(err)
		equal(t, "id", response.ApplicationId, ids[1])
	}
	equal(t, "masters", len(w.masters), 2)
}

func TestUpdateMovesAnApplicationWithItsContainers(t *testing.T) {
	w := newWorld(t, 8)
	w.setQueues("queues: {a: {}, b: {}, closed: {submit: [bob]}}")
	id, _ := w.run(inQueue("a", managed()), 2)
	update := func(user auth.Principal, request *api.UpdateApplicationRequest) error {
		request.ApplicationId = id
		_, err := try(w, func() (*api.Application, error) { return w.leader.Update(user, request) })
		return err
	}
	refused(t, update(bob, &api.UpdateApplicationRequest{Priority: new(int32(1))}), codes.PermissionDenied, "no access")
	refused(t, update(alice, &api.UpdateApplicationRequest{Queue: new("closed")}), codes.PermissionDenied, "may not submit")
	w.must(update(alice, &api.UpdateApplicationRequest{Queue: new("b"), Priority: new(int32(5))}))
	for range 2 {
		b, _ := w.leader.Queue("b")
		equal(t, "cores in b", b.Used.GetCores(), 3)
		w.failover()
	}
	w.must(update(alice, &api.UpdateApplicationRequest{LifetimeMs: new(int64(2000))}))
	w.wait(3 * time.Second)
	equal(t, "priority", w.report(id).Priority, 5)
	refused(t, update(alice, &api.UpdateApplicationRequest{}), codes.FailedPrecondition, "lifetime")
}

func TestSignalGoesToTheContainersNode(t *testing.T) {
	w := newWorld(t, 2)
	_, m := w.run(managed(), 0)
	quit := &api.ContainerSignal{ContainerId: m.container, Signal: 3}
	w.decide(func() {
		refused(t, w.leader.Signal(bob, quit), codes.PermissionDenied, "no access")
		w.must(w.leader.Signal(alice, quit))
	})
	signals := w.commit().Orders[0].Value.Signals
	equal(t, "signals", len(signals), 1)
	equal(t, "container", signals[0].ContainerId, m.container)
}

func TestRecentEventsAreShownOnlyOnRequest(t *testing.T) {
	w := newWorld(t, 2)
	id, m := w.run(managed(), 0)
	for _, events := range [][]byte{[]byte("kept"), nil, make([]byte, 65<<10)} {
		m.unsent.Progress = &api.Progress{RecentEvents: events}
		w.settle()
	}
	report, err := w.leader.Report(alice, &api.GetApplicationRequest{ApplicationId: id, WithRecentEvents: true})
	w.must(err)
	equal(t, "events", string(report.RecentEvents), "kept")
	equal(t, "bytes shown unasked", len(w.report(id).RecentEvents)+len(w.report(id).Progress.RecentEvents), 0)
}

func TestRecordIsForTheOwnerAlone(t *testing.T) {
	w := newWorld(t, 2)
	id, m := w.run(&api.ApplicationSpec{Record: []byte("how")}, 0)
	w.must(w.do(func() error {
		return w.leader.SetCheckpoint(m.caller, &api.Checkpoint{Data: []byte(" far"), Sequence: 1})
	}))
	w.kill(id)
	for _, other := range []auth.Principal{bob, admin, m.caller} {
		_, err := w.leader.Record(other, id)
		refused(t, err, codes.PermissionDenied, "owner")
	}
	record, err := w.leader.Record(alice, id)
	w.must(err)
	equal(t, "record and checkpoint", string(record.Record)+string(record.Checkpoint), "how far")
}

package leader_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

var (
	admin = auth.Principal{Role: auth.RoleAdmin, Name: "root"}
	alice = auth.Principal{Role: auth.RoleUser, Name: "alice"}
	bob   = auth.Principal{Role: auth.RoleUser, Name: "bob"}
)

const (
	accepted = api.ApplicationState_APPLICATION_STATE_ACCEPTED
	running  = api.ApplicationState_APPLICATION_STATE_RUNNING
	finished = api.ApplicationState_APPLICATION_STATE_FINISHED
	failed   = api.ApplicationState_APPLICATION_STATE_FAILED
	killed   = api.ApplicationState_APPLICATION_STATE_KILLED

	succeeded = api.FinalStatus_FINAL_STATUS_SUCCEEDED
)

// world is a leader with a fake log, clock and network, and model nodes and masters.
type world struct {
	testing.TB
	now     time.Time
	leader  *leader.Leader
	fork    *state.Cluster // the leader's
	machine *state.Machine // what is committed
	log     [][]byte
	flights []*leader.Round // decided, and not yet committed

	nodes      []*fakeNode
	masters    []*fakeMaster
	lastStream leader.StreamID
	requests   int
}

func newWorld(t testing.TB, nodeCores ...int64) *world {
	w := &world{TB: t, now: time.UnixMilli(1_800_000_000_000), machine: state.NewMachine()}
	w.elect()
	for _, cores := range nodeCores {
		w.addNode(cores)
	}
	w.settle()
	return w
}

func cores(n int64) *api.Resources { return api.NewResources(n, n*units.GiB) }

// elect starts a new leader. Rounds in flight are lost, and every stream breaks.
func (w *world) elect() {
	w.flights, w.fork, w.now = nil, w.machine.Fork(), w.now.Add(time.Millisecond)
	var err error
	w.leader, err = leader.New(leader.Config{
		Secret:     []byte("secret"),
		Groups:     func(user string) []string { return []string{user + "s"} },
		Credential: func(_, attempt string) string { return attempt },
		MasterEnv:  func(_, attempt string) map[string]string { return map[string]string{"ATTEMPT": attempt} },
	}, w.fork, w.now)
	w.must(err)
	for _, n := range w.nodes {
		n.stream = 0
	}
	for _, m := range w.masters {
		m.stream = 0
	}
	w.decide(func() {})
}

// failover elects a leader and lets all who can come back to it.
func (w *world) failover() {
	w.elect()
	w.settle()
}

func (w *world) decide(events func()) {
	w.leader.Begin(w.now)
	events()
	round, err := w.leader.Flush()
	w.must(err)
	if !round.Empty() {
		w.flights = append(w.flights, round)
	}
}

// commit puts the oldest round in the log, without delivering anything.
func (w *world) commit() *leader.Round {
	round := w.flights[0]
	w.flights = w.flights[1:]
	for _, entry := range round.Entries {
		w.log = append(w.log, entry)
		w.must(w.machine.Apply(uint64(len(w.log)), entry))
	}
	return round
}

func (w *world) deliver(round *leader.Round) {
	for _, n := range w.nodes {
		deliverTo(&n.stream, round.Orders, round.Hangups, n.obey, func(error) {})
	}
	for _, m := range w.masters {
		deliverTo(&m.stream, round.Responses, round.Hangups, m.hear, m.hungUp)
	}
}

func deliverTo[T any](stream *leader.StreamID, messages []leader.Addressed[T], hangups []leader.Addressed[error], hear func(T), hungUp func(error)) {
	for _, message := range messages {
		if message.Stream == *stream {
			hear(message.Value)
		}
	}
	for _, hangup := range hangups {
		if hangup.Stream == *stream {
			*stream = 0
			hungUp(hangup.Value)
		}
	}
}

// settle runs until nobody has more to say. No time passes.
func (w *world) settle() {
	for {
		w.decide(func() {
			for _, n := range w.nodes {
				n.speak()
			}
			for _, m := range w.masters {
				m.speak()
			}
		})
		if len(w.flights) == 0 {
			return
		}
		for len(w.flights) > 0 {
			w.deliver(w.commit())
		}
	}
}

func (w *world) wait(d time.Duration) {
	for ; d > 0; d -= time.Second {
		w.now = w.now.Add(min(d, time.Second))
		w.settle()
	}
}

// try runs one call in a round of its own, and settles.
func try[T any](w *world, call func() (T, error)) (result T, err error) {
	w.decide(func() { result, err = call() })
	w.settle()
	return result, err
}

func (w *world) do(call func() error) error {
	_, err := try(w, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

func (w *world) newStream() leader.StreamID {
	w.lastStream++
	return w.lastStream
}

func template(n int64) *api.ContainerTemplate {
	return &api.ContainerTemplate{Size: cores(n), Launch: &api.LaunchSpec{Argv: []string{"./program"}, Env: map[string]string{"PASSWORD": "hunter2"}}}
}

func managed() *api.ApplicationSpec { return &api.ApplicationSpec{Name: "job", Master: template(1)} }

func (w *world) request(spec *api.ApplicationSpec) *api.SubmitRequest {
	w.requests++
	return &api.SubmitRequest{RequestId: fmt.Sprint(w.requests), Spec: spec}
}

func (w *world) trySubmit(user auth.Principal, spec *api.ApplicationSpec) (*api.SubmitResponse, error) {
	return try(w, func() (*api.SubmitResponse, error) {
		request := w.request(spec)
		if err := leader.CheckSubmit(request); err != nil {
			return nil, err
		}
		return w.leader.Submit(user, request)
	})
}

// submit returns the application's id. An unmanaged one gets its master at once.
func (w *world) submit(user auth.Principal, spec *api.ApplicationSpec) string {
	w.Helper()
	response, err := w.trySubmit(user, spec)
	w.must(err)
	if response.AttemptCredential != "" {
		w.addMaster(user.Name, response.AttemptCredential)
		w.settle()
	}
	return response.ApplicationId
}

// run submits an application and has its master start that many executors of one core.
func (w *world) run(spec *api.ApplicationSpec, executors int64) (string, *fakeMaster) {
	w.Helper()
	id := w.submit(alice, spec)
	m := w.master(id)
	m.ask(&api.Ask{Total: executors, Size: cores(1)})
	w.settle()
	return id, m
}

// master returns an application's latest master.
func (w *world) master(id string) *fakeMaster {
	w.Helper()
	for _, m := range slices.Backward(w.masters) {
		if m.application == id {
			return m
		}
	}
	w.Fatalf("%s has no master: %v", id, w.report(id))
	return nil
}

func (w *world) report(id string) *api.Application {
	w.Helper()
	report, err := w.leader.Report(admin, &api.GetApplicationRequest{ApplicationId: id, WithContainers: true})
	w.must(err)
	return report
}

func (w *world) kill(id string) {
	w.Helper()
	_, err := try(w, func() (*api.Application, error) {
		return w.leader.Kill(admin, &api.KillApplicationRequest{ApplicationId: id})
	})
	w.must(err)
}

func (w *world) drain(n *fakeNode, timeoutMs *int64) {
	w.Helper()
	_, err := try(w, func() (*api.Node, error) {
		return w.leader.Drain(admin, &api.DrainNodeRequest{NodeId: n.info.Id, TimeoutMs: timeoutMs})
	})
	w.must(err)
}

func (w *world) setQueues(text string) {
	w.Helper()
	_, err := try(w, func() (*api.ApplyQueuesResponse, error) {
		return w.leader.ApplyQueues(&api.ApplyQueuesRequest{Text: []byte(text), Force: true})
	})
	w.must(err)
}

// processes lists the containers that really run, on all nodes.
func (w *world) processes() (ids []string) {
	for _, n := range w.nodes {
		ids = slices.AppendSeq(ids, maps.Keys(n.running))
	}
	slices.Sort(ids)
	return ids
}

func (w *world) nodeRunning(container string) *fakeNode {
	w.Helper()
	for _, n := range w.nodes {
		if n.running[container] != nil {
			return n
		}
	}
	w.Fatalf("%s runs nowhere", container)
	return nil
}

// crash ends a container's process with a code.
func (w *world) crash(container string, code int32) {
	w.Helper()
	w.nodeRunning(container).exit(container, &api.Exit{Code: code})
}

func snapshot(t testing.TB, c *state.Cluster) []byte {
	var out bytes.Buffer
	if err := c.Save(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("%q lacks %q", text, want)
	}
}

func refused(t testing.TB, err error, code codes.Code, want string) {
	t.Helper()
	if status.Code(err) != code {
		t.Fatalf("got %v, want %s", err, code)
	}
	contains(t, err.Error(), want)
}

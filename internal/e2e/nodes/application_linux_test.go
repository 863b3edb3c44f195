package nodes

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	exited       = api.ExitCause_EXIT_CAUSE_EXITED
	launchFailed = api.ExitCause_EXIT_CAUSE_LAUNCH_FAILED
	memoryLimit  = api.ExitCause_EXIT_CAUSE_MEMORY_LIMIT
	released     = api.ExitCause_EXIT_CAUSE_RELEASED
	drained      = api.ExitCause_EXIT_CAUSE_DRAINED
	nodeLost     = api.ExitCause_EXIT_CAUSE_NODE_LOST
	nodeFault    = api.ExitCause_EXIT_CAUSE_NODE_FAULT
)

// application is one whose master is the test, so that it can launch whatever a user could.
type application struct {
	t       *testing.T
	id      string
	owner   *client.Client
	session *client.MasterSession
	nodes   *client.NodeClient

	asks   uint32
	grants []*api.Grant
	exits  map[string]*api.Exit
}

// submit starts an application of the admin's.
func (n *node) submit() *application { return n.submitWith(n.Client()) }

// submitAs starts an application of a new user's.
func (n *node) submitAs(name string) *application {
	_, profile := n.AddUser(name)
	owner, err := client.Connect(client.Options{Profile: profile})
	must(n.t, err)
	n.t.Cleanup(func() { owner.Close() })
	return n.submitWith(owner)
}

func (n *node) submitWith(owner *client.Client) *application {
	t := n.t
	t.Helper()
	submitted, err := owner.Submit(t.Context(), &api.ApplicationSpec{Name: "test"})
	must(t, err)
	master := owner.WithToken(submitted.GetAttemptCredential())
	t.Cleanup(func() { master.Close() })
	a := &application{t: t, owner: owner, exits: map[string]*api.Exit{}}
	a.nodes, err = master.NewNodeClient()
	must(t, err)
	t.Cleanup(func() { a.nodes.Close() })
	a.session, err = master.RegisterMaster(t.Context(), client.MasterOptions{})
	must(t, err)
	t.Cleanup(a.session.Close)
	a.id = a.session.Registered().GetApplicationId()
	return a
}

// hearUntil takes in grants and exits until a condition holds.
func (a *application) hearUntil(what string, done func() bool) {
	a.t.Helper()
	for timeout := time.After(testcluster.Patience); !done(); {
		select {
		case <-timeout:
			a.t.Fatal("gave up waiting for", what)
		case event, open := <-a.session.Events():
			if !open || len(event.GetRefusals()) > 0 {
				a.t.Fatal(a.session.Err(), event.GetRefusals())
			}
			a.grants = append(a.grants, event.GetGrants()...)
			for _, completion := range event.GetCompletions() {
				a.exits[completion.GetContainerId()] = completion.GetExit()
			}
		}
	}
}

func (a *application) finish() {
	a.t.Helper()
	must(a.t, a.session.Finish(a.t.Context(), api.FinalStatus_FINAL_STATUS_SUCCEEDED, 0, ""))
}

func script(text string, files ...*api.LocalFile) *api.LaunchSpec {
	return &api.LaunchSpec{Argv: []string{"sh", "-c", text}, Files: files}
}

// ask asks for one container. No size means a core and 256 MiB.
func (a *application) ask(size *api.Resources) {
	a.asks++
	a.session.Ask(&api.Ask{Id: a.asks, Total: 1, Size: cmp.Or(size, api.NewResources(1, 256*units.MiB))})
}

// launch starts a program in the next container that is granted.
func (a *application) launch(spec *api.LaunchSpec) *container {
	a.t.Helper()
	a.hearUntil("a grant", func() bool { return len(a.grants) > 0 })
	c := &container{application: a, grant: a.grants[0], id: a.grants[0].GetContainerId(), copied: make(chan struct{})}
	a.grants = a.grants[1:]
	must(a.t, a.nodes.Start(a.t.Context(), client.Launch{Grant: c.grant, Spec: spec})[0])
	go func() {
		defer close(c.copied)
		_ = a.nodes.Follow(a.t.Context(), c.grant, client.CopyOutput(&c.stdout, &c.stderr)) // A test misses the output.
	}()
	return c
}

func (a *application) startSized(size *api.Resources, spec *api.LaunchSpec) *container {
	a.t.Helper()
	a.ask(size)
	return a.launch(spec)
}

func (a *application) start(spec *api.LaunchSpec) *container {
	a.t.Helper()
	return a.startSized(nil, spec)
}

// upload stores an artifact of the application's user.
func (a *application) upload(name string, content []byte) *api.LocalFile {
	a.t.Helper()
	artifact, err := a.owner.UploadBytes(a.t.Context(), content)
	must(a.t, err)
	return &api.LocalFile{Name: name, Sha256: artifact.Hash}
}

type container struct {
	*application
	id             string
	grant          *api.Grant
	stdout, stderr transcript
	copied         chan struct{}
}

func (c *container) release() { c.session.Release(c.id) }

// exit waits for the end of the container and of its output.
func (c *container) exit() *api.Exit {
	c.t.Helper()
	c.hearUntil("the exit of "+c.id, func() bool { return c.exits[c.id] != nil })
	select {
	case <-c.copied:
	case <-time.After(testcluster.Patience):
		c.t.Fatal("no end to the output of", c.id)
	}
	return c.exits[c.id]
}

func (c *container) expect(cause api.ExitCause, code int32, words string) {
	c.t.Helper()
	if exit := c.exit(); exit.GetCause() != cause || exit.GetCode() != code || !strings.Contains(exit.GetDiagnostics(), words) {
		c.t.Errorf("the exit is {%v}, want %v, code %d and %q\nstderr: %s", exit, cause, code, words, &c.stderr)
	}
}

// output is the stdout of a container that has to succeed.
func (c *container) output() string {
	c.t.Helper()
	c.expect(exited, 0, "")
	return c.stdout.String()
}

func (c *container) expectOutput(want string) {
	c.t.Helper()
	if got := c.output(); got != want {
		c.t.Errorf("the output is %q, want %q", got, want)
	}
}

// lines waits for the first lines of stdout.
func (c *container) lines(count int) []string {
	c.t.Helper()
	testcluster.Eventually(c.t, "output from "+c.id, func() bool {
		select {
		case <-c.copied:
			return true
		default:
			return strings.Count(c.stdout.String(), "\n") >= count
		}
	})
	lines := strings.Split(c.stdout.String(), "\n")
	if len(lines) <= count {
		c.t.Fatalf("it ended after %q: %v\nstderr: %s", lines, c.exit(), &c.stderr)
	}
	return lines[:count]
}

// processes waits until the container has printed so many pids.
func (c *container) processes(count int) (ids []proc.ID) {
	c.t.Helper()
	for _, line := range c.lines(count) {
		pid, _ := strconv.Atoi(line)
		p, err := proc.Find(pid)
		must(c.t, err)
		ids = append(ids, p.ID)
	}
	return ids
}

func (c *container) process() proc.ID {
	c.t.Helper()
	return c.processes(1)[0]
}

// waiter prints its pid, and at USR1 another line before it exits with 42. TERM makes it exit with 0.
const waiter = `trap 'echo last; exit 42' USR1; trap 'exit 0' TERM; sleep 600 & echo $$; while :; do wait; done`

// alive reports whether any of the processes is.
func alive(ids ...proc.ID) bool {
	return slices.ContainsFunc(ids, func(id proc.ID) bool {
		p, err := proc.Find(id.PID)
		return err == nil && p.ID == id && !p.Zombie
	})
}

// transcript is text that one goroutine writes and another reads.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

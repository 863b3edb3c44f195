package simulation

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/lifecycle"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// container carries out a lifecycle's effects.
type container struct {
	n      *node
	id     string
	claims *api.TokenClaims
	spec   *api.LaunchSpec
	key    api.TokenKey // that its token was signed with
	state  lifecycle.State

	// Its journal, from which a new daemon rebuilds the state.
	stop, exit *api.Exit
	outcome    *lifecycle.Finished

	alive bool // whether any process of it runs
}

// adopt builds the state from the journal, and sets it going.
func (c *container) adopt() {
	c.state = lifecycle.State{Stop: c.stop}
	switch {
	case c.exit != nil:
		c.state.Phase, c.state.Exit = lifecycle.Ended, c.exit
		c.later(lifecycle.Cleaned{})
	case c.outcome != nil:
		c.state.Phase = lifecycle.Running
		c.later(*c.outcome)
	case c.alive:
		if c.state.Phase = lifecycle.Running; c.stop != nil {
			c.terminate()
		}
	case c.n.w.mishap(40):
		c.later(lifecycle.Failed{Exit: &api.Exit{Code: lifecycle.NoCode, Cause: api.ExitCause_EXIT_CAUSE_NODE_FAULT, Diagnostics: "no space left"}})
	default:
		c.later(lifecycle.Prepared{})
	}
}

// later posts the end of some slow work, unless the daemon dies first.
func (c *container) later(e lifecycle.Event) {
	d := c.n.daemon
	c.n.w.After(c.n.w.latency(), func() {
		if d != nil && c.n.daemon == d {
			c.post(e)
		}
	})
}

func (c *container) status() *api.ContainerStatus {
	return &api.ContainerStatus{ContainerId: c.id, Pid: int32(c.state.Pid), Exit: proto.CloneOf(c.state.Exit)}
}

func (c *container) post(e lifecycle.Event) {
	for _, effect := range e.Apply(&c.state) {
		switch effect {
		case lifecycle.Launch:
			c.launch()
		case lifecycle.RecordStop:
			c.stop = c.state.Stop
		case lifecycle.Terminate:
			c.terminate()
		case lifecycle.RecordExit:
			c.exit = c.state.Exit
			c.n.w.checkExit(c)
		case lifecycle.Report:
			c.n.report(c.status())
		case lifecycle.Clean:
			c.later(lifecycle.Cleaned{})
		case lifecycle.Forget:
			delete(c.n.containers, c.id)
		}
	}
}

func (c *container) launch() {
	w := c.n.w
	c.alive = true
	w.trace("%s launches %s", c.n.info.Id, c.id)
	w.checkLaunch(c)
	c.later(lifecycle.Started{Pid: 100})
	switch c.spec.Argv[0] {
	case "master":
		w.startMaster(c.claims.User, c.spec.Env["ATTEMPT"], c)
	case "task":
		w.After(w.upTo(4*time.Second), func() { c.die(&api.Exit{}, false) })
	}
}

// terminate is slow, as a tree that ignores TERM is. It may even exit with 0.
func (c *container) terminate() {
	w := c.n.w
	w.After(w.upTo(1500*ms), func() { c.die(&api.Exit{Code: pick(w, []int32{0, 143})}, true) })
}

func (c *container) die(exit *api.Exit, interrupted bool) {
	if c.alive {
		c.alive, c.outcome = false, &lifecycle.Finished{Exit: exit, Interrupted: interrupted}
		c.later(*c.outcome)
	}
}

package state

import (
	"iter"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// KeptCompletions is how many ended containers an application remembers once its master has seen them.
const KeptCompletions = 256

// Container is a grant that holds room on a node.
type Container struct {
	Key            Key
	Attempt, Epoch uint32
	Ask, Node      uint32
	Master         bool
	GrantedMs      int64
	Size           *api.Resources
}

// Completion is a container that has ended.
type Completion struct {
	Container
	Pid        int32
	FinishedMs int64
	Exit       *api.Exit
}

// ContainerID returns the public name of a container.
func (c *Cluster) ContainerID(container Container) api.ContainerID {
	attempt := api.AttemptID{Application: c.Application(container.Key.App()).ID(), Number: container.Attempt}
	return api.ContainerID{Attempt: attempt, Epoch: container.Epoch, Number: container.Key.Number()}
}

// Container finds a live container.
func (c *Cluster) Container(key Key) (Container, bool) { return c.containers.Get(key) }

// FindContainer finds a live container by its public name, all of which must match.
func (c *Cluster) FindContainer(name string) (Container, bool) {
	id, err := api.ParseContainerID(name)
	container, live := c.Container(NewKey(id.Attempt.Application.Number, id.Number))
	return container, err == nil && live && c.ContainerID(container) == id
}

// Containers yields an application's live containers with numbers above after, oldest first.
func (c *Cluster) Containers(app, after uint32) iter.Seq2[Key, Container] {
	return within(&c.containers, app, after+1)
}

// Completions yields the remembered completions that follow the given one, each keyed by its place in line.
func (c *Cluster) Completions(app, after uint32) iter.Seq2[Key, Completion] {
	return within(&c.completions, app, after+1)
}

// Granted counts the grants that the current attempt has had for an ask.
func (c *Cluster) Granted(app, ask uint32) int64 {
	count, _ := c.granted.Get(NewKey(app, ask))
	return count
}

// GrantedByAsk is Granted for every ask that has had any.
func (c *Cluster) GrantedByAsk(app uint32) map[uint32]int64 {
	counts := map[uint32]int64{}
	for key, count := range within(&c.granted, app, 0) {
		counts[key.Number()] = count
	}
	return counts
}

// Visited yields the number of each node on which an application was granted a container.
func (c *Cluster) Visited(app uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for key := range within(&c.visits, app, 0) {
			if !yield(key.Number()) {
				return
			}
		}
	}
}

func (c *Cluster) grant(op *statepb.Grant) {
	app := c.editActive(op.GetApp())
	if app == nil || op.First <= app.LastContainer || len(op.Nodes) == 0 {
		return
	}
	attempt := app.Attempt()
	for i, node := range op.Nodes {
		app.LastContainer = op.First + uint32(i)
		key := NewKey(app.App, app.LastContainer)
		c.containers.Set(key, Container{
			Key: key, Attempt: attempt.Number, Epoch: c.epoch, Ask: op.Ask, Node: node,
			Master: op.Master, GrantedMs: c.nowMs, Size: op.Size,
		})
		c.visits.Set(NewKey(app.App, node), struct{}{})
	}
	if op.Master {
		attempt.MasterContainer, attempt.MasterEpoch, attempt.MasterNode = op.First, c.epoch, op.Nodes[0]
	} else {
		c.granted.Set(NewKey(app.App, op.Ask), c.Granted(app.App, op.Ask)+int64(len(op.Nodes)))
	}
	c.accrue(app)
	app.LiveContainers += int32(len(op.Nodes))
	app.Allocated = app.Allocated.Plus(op.Size.Times(int64(len(op.Nodes))))
}

func (c *Cluster) complete(op *statepb.Complete) {
	container, live := c.containers.Delete(NewKey(op.GetApp(), op.GetContainer()))
	if !live {
		return
	}
	app := c.edit(op.App)
	c.accrue(app)
	app.LiveContainers--
	app.Allocated = app.Allocated.Minus(container.Size)
	app.LastCompletion++
	c.completions.Set(NewKey(app.App, app.LastCompletion), Completion{container, op.Pid, c.nowMs, op.Exit})
	switch {
	case app.Ended():
		c.trim(app, app.LastCompletion)
		c.retireIfDone(app)
	case container.Master && app.Current(container.Attempt):
		c.failAttempt(app, max(op.Exit.GetCode(), 1), describeMasterExit(op.Exit, app.Registered()), !op.Exit.Blameless())
	}
}

func describeMasterExit(exit *api.Exit, registered bool) string {
	if exit.Succeeded() && !registered {
		return "the master exited with code 0 without registering: is the program built on Bobbin?"
	}
	if exit.Succeeded() {
		return "the master exited with code 0 without reporting a result"
	}
	return "the master failed: " + exit.Text()
}

func (c *Cluster) acknowledge(op *statepb.Acknowledge) {
	if app := c.editActive(op.GetApp()); app != nil {
		c.trim(app, min(op.Completion, app.LastCompletion))
	}
}

// trim forgets the completions that the master has seen, but for the latest few.
func (c *Cluster) trim(app *Application, seen uint32) {
	app.Acknowledged = max(app.Acknowledged, seen)
	for app.Trimmed < app.Acknowledged && app.LastCompletion-app.Trimmed > KeptCompletions {
		app.Trimmed++
		c.completions.Delete(NewKey(app.App, app.Trimmed))
	}
}

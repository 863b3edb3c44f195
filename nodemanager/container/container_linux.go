package container

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lifecycle"
	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/sleep"
	"github.com/bobbin-cluster/bobbin/internal/tree"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/supervisor"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// container is the loop around one lifecycle. Slow work runs beside the loop and ends in an event.
type container struct {
	*admitted
	m        *Manager
	id       string
	admitAt  time.Time
	events   chan lifecycle.Event
	loopDone chan struct{}

	// These belong to the loop, or to the one piece of work that it waits for.
	state     lifecycle.State
	launch    *supervisor.Launch
	files     []string
	terminate func()

	preparation context.Context
	cancel      context.CancelFunc

	// These are for anyone to read.
	status          atomic.Pointer[api.ContainerStatus]
	supervisor      atomic.Pointer[proc.ID] // while one has it
	memoryBytes     atomic.Int64
	peakMemoryBytes atomic.Int64
	ended, cleaned  chan struct{}
}

// add enters a container in the table, which the caller has locked.
func (m *Manager) add(id string, a *admitted) *container {
	c := &container{
		admitted: a, m: m, id: id, admitAt: time.Now(), terminate: func() {},
		events: make(chan lifecycle.Event, 4), loopDone: make(chan struct{}), ended: make(chan struct{}), cleaned: make(chan struct{}),
	}
	c.preparation, c.cancel = context.WithCancel(m.ctx)
	c.status.Store(&api.ContainerStatus{ContainerId: id})
	m.containers[id] = c
	return c
}

// run starts the loop, and the work that yields its first event.
func (c *container) run(first func()) {
	c.m.goroutines.Go(first)
	c.m.goroutines.Go(func() {
		defer close(c.loopDone)
		defer c.cancel()
		for c.state.Phase != lifecycle.Forgotten {
			select {
			case e := <-c.events:
				if c.m.ctx.Err() != nil {
					return // The event may be a mere echo of the shutdown.
				}
				for _, effect := range e.Apply(&c.state) {
					c.perform(effect)
				}
			case <-c.m.ctx.Done():
				return
			}
		}
	})
}

func (c *container) post(e lifecycle.Event) {
	select {
	case c.events <- e:
	case <-c.loopDone:
	}
}

func (c *container) perform(e lifecycle.Effect) {
	switch e {
	case lifecycle.Launch:
		c.startProgram()
	case lifecycle.RecordStop:
		c.record(journal{Stop: c.state.Stop})
	case lifecycle.CancelPreparation:
		c.cancel()
	case lifecycle.Terminate:
		c.terminate()
	case lifecycle.RecordExit:
		c.state.Exit = c.withStderr(c.state.Exit)
		c.record(journal{Exit: c.state.Exit})
		c.markEnded()
		c.m.Observer.Ended(c.id, c.state.Exit)
	case lifecycle.Report:
		c.m.Observer.Changed(c.publishStatus())
	case lifecycle.Clean:
		c.m.goroutines.Go(c.clean)
	case lifecycle.Forget:
		c.m.mu.Lock()
		defer c.m.mu.Unlock()
		c.warn("cannot remove a journal", os.RemoveAll(c.journalPath()))
		delete(c.m.containers, c.id)
	}
}

func (c *container) publishStatus() *api.ContainerStatus {
	status := &api.ContainerStatus{ContainerId: c.id, Pid: int32(c.state.Pid), Exit: c.state.Exit}
	c.status.Store(status)
	return status
}

// markEnded frees the devices before the exit is reported, since a new grant may follow at once.
func (c *container) markEnded() {
	c.m.mu.Lock()
	defer c.m.mu.Unlock()
	c.m.devices.release(c.Devices)
	close(c.ended)
}

func (c *container) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// startProgram hands the launch to a supervisor. The journal names the supervisor first, so
// that no program ever runs that a later node manager could not find.
func (c *container) startProgram() {
	s, err := c.m.supervisors.Get()
	if err == nil {
		if err = supervisor.Append(c.journalPath(), journal{Supervisor: &s.ID, Files: c.files}); err != nil {
			c.m.supervisors.Put(s)
		}
	}
	if err != nil {
		c.m.goroutines.Go(func() { c.post(lifecycle.Finished{Exit: c.m.fault(err.Error())}) })
		return
	}
	s.Launch(c.launch)
	c.launch = nil
	c.supervisor.Store(&s.ID)
	c.terminate = s.Stop
	c.m.goroutines.Go(func() { c.listen(s) })
}

// listen turns a supervisor's reports into events.
func (c *container) listen(s *supervisor.Supervisor) {
	hangUp := context.AfterFunc(c.m.ctx, s.Close)
	defer hangUp()
	for {
		r, err := s.Next()
		switch {
		case c.m.ctx.Err() != nil:
			s.Close()
			return
		case err != nil:
			s.Close()
			c.concludeFromJournal()
			return
		case r.Program != nil:
			c.m.Observer.Launched(time.Since(c.admitAt))
			c.post(lifecycle.Started{Pid: r.Program.PID})
		case r.Outcome != nil:
			c.supervisor.Store(nil)
			c.post(c.explain(r.Outcome))
			// Until the loop has taken that in, it might yet send a stop, which must not hit the next container.
			select {
			case <-c.ended:
				c.m.supervisors.Put(s)
			case <-c.loopDone:
				s.Close()
			}
			return
		}
	}
}

func (c *container) clean() {
	c.warn("cannot remove a container's cgroup", c.persist(c.Group.Remove))
	if c.Dir != "" {
		c.warn("cannot remove a container's folder", c.persist(func() error { return tree.Remove(c.Dir) }))
	}
	c.m.Files.Release(c.files)
	close(c.cleaned)
	c.post(lifecycle.Cleaned{})
}

// persist repeats a step for as long as the node has no descriptors, and for a few seconds while
// the kernel is busy with processes that have just been killed.
func (c *container) persist(step func() error) error {
	for pause := time.Millisecond; ; pause *= 2 {
		err := step()
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			pause = min(pause, time.Second)
		} else if !errors.Is(err, syscall.EBUSY) || pause > 3*time.Second {
			return err
		}
		if sleep.For(c.m.ctx, pause) != nil {
			return err
		}
	}
}

// withStderr adds the last words of a master that failed, which are often all that its user sees.
func (c *container) withStderr(exit *api.Exit) *api.Exit {
	const tailBytes = 4 << 10
	if c.Claims.GetRole() == api.ContainerRole_CONTAINER_ROLE_MASTER && !exit.Succeeded() && !exit.Blameless() {
		if tail := strings.TrimSpace(c.m.Logs.StderrTail(c.id, tailBytes)); tail != "" {
			exit.Diagnostics += "\n" + tail
		}
	}
	exit.Diagnostics = api.ClipDiagnostics(exit.GetDiagnostics())
	return exit
}

func (c *container) journalPath() string { return filepath.Join(c.m.Dir, c.id) }

// record is for steps that must go ahead even on a full disk.
func (c *container) record(entry journal) {
	c.warn("cannot write a container's journal", supervisor.Append(c.journalPath(), entry))
}

func (c *container) warn(message string, err error) {
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		c.m.Log.Warn(message, "container", c.id, "error", err)
	}
}

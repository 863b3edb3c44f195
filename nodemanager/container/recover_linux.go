package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lifecycle"
	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/tree"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// recover rebuilds every container from its journal. None goes on unless all could be read.
func (m *Manager) recover() error {
	entries, err := os.ReadDir(m.Dir)
	if err != nil {
		return err
	}
	var resumptions []func()
	for _, entry := range entries {
		if _, err := api.ParseContainerID(entry.Name()); err != nil {
			continue
		}
		resume, err := m.restore(entry.Name())
		if err != nil {
			return fmt.Errorf("adopting %s: %w", entry.Name(), err)
		}
		resumptions = append(resumptions, resume)
	}
	m.removeStrayFolders()
	for _, resume := range resumptions {
		resume()
	}
	return nil
}

// restore enters one container in the table, and returns what sets it going.
func (m *Manager) restore(id string) (resume func(), err error) {
	path := filepath.Join(m.Dir, id)
	j, err := readJournal(path)
	if err != nil {
		return nil, err
	}
	if j.Admission == nil {
		j.Admission = &admitted{}
	}
	sameBoot := j.Admission.Boot == m.boot // Otherwise its pids mean nothing.
	var handle *proc.Handle
	if sameBoot && j.Supervisor != nil && j.Exit == nil && j.Outcome == nil {
		if handle, err = j.Supervisor.Open(); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return nil, err
		}
		// A supervisor that is gone may have written more on its way out.
		if j, err = readJournal(path); err != nil {
			return nil, err
		}
	}

	c := m.add(id, j.Admission)
	c.state.Stop, c.files = j.Stop, m.Files.Retain(j.Files)
	if j.Exit == nil {
		m.devices.hold(c.Devices)
	}
	if j.Program != nil {
		c.state.Pid = j.Program.PID
	}
	var first func()
	switch {
	case j.Exit != nil:
		c.state.Phase, c.state.Exit = lifecycle.Ended, j.Exit
		close(c.ended)
		first = c.clean
	case handle != nil:
		c.state.Phase = lifecycle.Running
		c.supervisor.Store(j.Supervisor)
		c.terminate = func() { handle.Signal(syscall.SIGTERM) }
		first = func() { c.watchAdopted(handle, j) }
	case j.Outcome != nil || sameBoot && j.Taken:
		c.state.Phase = lifecycle.Running
		first = c.concludeFromJournal
	case !sameBoot:
		first = func() { c.lose("rebooted") }
	case m.AdoptOnly:
		first = func() { c.lose("was shut down") }
	default:
		first = c.prepareAgain
	}
	c.publishStatus()
	return func() { c.run(first) }, nil
}

func (c *container) lose(how string) {
	c.post(lifecycle.Failed{Exit: &api.Exit{Code: lifecycle.NoCode, Cause: api.ExitCause_EXIT_CAUSE_NODE_LOST, Diagnostics: "node " + c.m.Node + " " + how}})
}

// removeStrayFolders is for a power cut, which can leave a container's folder without its journal.
func (m *Manager) removeStrayFolders() {
	for _, dir := range m.Disks.Dirs() {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if _, err := api.ParseContainerID(entry.Name()); err == nil && m.containers[entry.Name()] == nil {
				m.goroutines.Go(func() { _ = tree.Remove(filepath.Join(dir, entry.Name())) })
			}
		}
	}
}

// prepareAgain starts over with a container whose program has certainly not run.
func (c *container) prepareAgain() {
	c.m.Files.Release(c.files)
	c.files = nil
	if err := errors.Join(tree.Remove(c.Dir), c.m.Logs.Claim(c.id)); err != nil {
		c.post(lifecycle.Failed{Exit: c.m.fault(err.Error())})
		return
	}
	c.prepare()
}

// watchAdopted follows a supervisor of an earlier node manager, which exits with its container.
func (c *container) watchAdopted(handle *proc.Handle, j *journal) {
	defer handle.Close()
	defer context.AfterFunc(c.m.ctx, handle.Close)()
	if j.Stop != nil {
		handle.Signal(syscall.SIGTERM) // The stop may have been recorded and not sent.
	}
	gone := make(chan struct{})
	go func() {
		handle.Wait()
		close(gone)
	}()
	for waiting := j.Program == nil; waiting; {
		select {
		case <-gone:
			waiting = false
		case <-time.After(10 * time.Millisecond):
			if now, err := readJournal(c.journalPath()); err == nil && now.Program != nil {
				c.post(lifecycle.Started{Pid: now.Program.PID})
				waiting = false
			}
		}
	}
	if <-gone; c.m.ctx.Err() == nil {
		c.concludeFromJournal()
	}
}

// concludeFromJournal settles a container whose supervisor is no longer there to ask.
func (c *container) concludeFromJournal() {
	c.supervisor.Store(nil)
	var j *journal
	if err := c.persist(func() (err error) {
		j, err = readJournal(c.journalPath())
		return err
	}); err != nil {
		j = new(journal)
	}
	if j.Outcome != nil {
		c.post(c.explain(j.Outcome))
		return
	}
	for c.killOrphans(j.Program) && c.m.ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	c.post(lifecycle.Finished{Exit: c.m.fault("its supervisor died"), Interrupted: true})
}

// killOrphans kills what an unsupervised container has left, and reports whether there was any.
func (c *container) killOrphans(program *proc.ID) (found bool) {
	c.Group.StopForks()
	table := proc.Scan()
	members := c.Group.Processes() // Read after the scan, so a pid that changed hands matches no scanned process.
	for _, siblings := range table {
		for _, p := range siblings {
			ours := slices.Contains(members, p.PID) || program != nil && p.ID == *program ||
				c.Group.IsZero() && p.HasVariable(api.EnvContainerDir+"="+c.Dir)
			if ours && !p.Zombie {
				found = true
				for _, victim := range append(table.Descendants(p.ID), p) {
					victim.Signal(syscall.SIGKILL)
				}
			}
		}
	}
	return found
}

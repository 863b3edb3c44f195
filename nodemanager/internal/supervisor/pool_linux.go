package supervisor

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/proc"
)

// idleLifetime is how long a supervisor waits for another container.
const idleLifetime = 2 * time.Second

// Supervisor is the node manager's end of one supervisor process.
type Supervisor struct {
	ID      proc.ID
	socket  *os.File
	reports *json.Decoder
	exited  chan struct{}
	expiry  *time.Timer
}

// Launch starts a program. A supervisor that has died shows in Next.
func (s *Supervisor) Launch(l *Launch) { _ = json.NewEncoder(s.socket).Encode(request{l}) }

// Stop ends the current program's tree.
func (s *Supervisor) Stop() { s.Launch(nil) }

// Next waits for a report. It fails if the supervisor has died or been closed.
func (s *Supervisor) Next() (r Report, err error) {
	err = s.reports.Decode(&r)
	return r, err
}

// Close hangs up. The supervisor sees its program to the end, if it has one, and exits.
func (s *Supervisor) Close() { _ = s.socket.Close() }

// Pool hands out supervisors, and keeps idle ones for a moment.
type Pool struct {
	// Group, if set, is where supervisors live, out of reach of whatever stops the node manager's own.
	Group cgroup.Group

	mu   sync.Mutex
	idle []*Supervisor
}

// Get returns an idle supervisor or starts one.
func (p *Pool) Get() (*Supervisor, error) {
	if s := p.takeIdle(); s != nil {
		return s, nil
	}
	s, err := p.spawn()
	if err != nil {
		return nil, fmt.Errorf("starting a supervisor: %w", err)
	}
	return s, nil
}

func (p *Pool) takeIdle() *Supervisor {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		s := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if s.expiry.Stop() {
			select {
			case <-s.exited:
				s.Close()
			default:
				return s
			}
		}
	}
	return nil
}

// Put takes back a supervisor that has reported an outcome.
func (p *Pool) Put(s *Supervisor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
	s.expiry = time.AfterFunc(idleLifetime, func() {
		s.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = slices.DeleteFunc(p.idle, func(other *Supervisor) bool { return other == s })
	})
}

// Close ends the idle supervisors.
func (p *Pool) Close() {
	for s := p.takeIdle(); s != nil; s = p.takeIdle() {
		s.Close()
		<-s.exited
	}
}

func (p *Pool) spawn() (*Supervisor, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(ends[1])
	socket := os.NewFile(uintptr(ends[0]), "supervisor")
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	defer null.Close()
	attr := &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=1", "GOGC=25"},
		Files: []uintptr{uintptr(ends[1]), null.Fd(), null.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	var pid int
	// /proc/self/exe is this very version, even after an upgrade has replaced the file.
	if err := p.Group.Start(attr.Sys, func() (err error) {
		pid, err = syscall.ForkExec("/proc/self/exe", []string{processName}, attr)
		return err
	}); err != nil {
		_ = socket.Close()
		return nil, err
	}
	process, err := proc.Find(pid)
	s := &Supervisor{ID: process.ID, socket: socket, reports: json.NewDecoder(socket), exited: make(chan struct{})}
	go func() {
		if handle, err := process.Open(); err == nil { // Waiting on a handle ties up no thread.
			handle.Wait()
			handle.Close()
		}
		_, _ = syscall.Wait4(pid, nil, 0, nil)
		close(s.exited)
	}()
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

package container

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/lifecycle"
	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/supervisor"
	"github.com/bobbin-cluster/bobbin/nodemanager/localize"
	"github.com/bobbin-cluster/bobbin/nodemanager/logs"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Config is what a Manager works with.
type Config struct {
	Node     string
	Dir      string // for the journals
	Disks    *disk.Set
	Accounts account.Policy
	Env      map[string]string   // given to every container, unless it sets its own
	Devices  map[string][]string // the ids of each named resource that has them
	Grace    time.Duration       // between TERM and KILL
	// AdoptOnly gives up the containers that an earlier Manager admitted and did not launch.
	AdoptOnly bool

	Group        cgroup.Group // the parent of the containers' groups; zero to track process trees
	MaxProcesses int64
	// QuotaBelowCores holds containers smaller than this to their cores even when others are idle.
	QuotaBelowCores int64

	Files *localize.Cache
	Logs  *logs.Store
	// Services prepares the node's services for a container that has service data, and returns variables for it.
	Services func(_ *api.TokenClaims, _ *api.LaunchSpec, owner account.Account, onDisk string) (map[string]string, error)
	Observer Observer
	Log      *slog.Logger
}

// Observer hears what becomes of containers. Its methods must not block.
type Observer interface {
	// Changed tells of a start or an exit. An exit may be told again.
	Changed(*api.ContainerStatus)
	// Launched gives the time from a container's admission to its program running.
	Launched(time.Duration)
	// Ended is called once for each exit.
	Ended(id string, exit *api.Exit)
}

// Manager holds a node's containers.
type Manager struct {
	Config
	boot        string
	supervisors supervisor.Pool
	ctx         context.Context // ends with Close
	detach      context.CancelFunc
	goroutines  sync.WaitGroup

	mu         sync.Mutex
	containers map[string]*container
	devices    devicePool
}

// Open adopts the containers that an earlier Manager left in the folder.
func Open(config Config) (*Manager, error) {
	boot, err := proc.BootID()
	if err != nil {
		return nil, err
	}
	m := &Manager{Config: config, boot: boot, containers: map[string]*container{}, devices: newDevicePool(config.Devices)}
	m.ctx, m.detach = context.WithCancel(context.Background())
	if config.Group.Unified != "" {
		m.supervisors.Group = config.Group.Child("supervisors")
	}
	if err := errors.Join(os.MkdirAll(config.Dir, 0o700), m.supervisors.Group.Create(cgroup.Limits{})); err != nil {
		return nil, err
	}
	if err := m.recover(); err != nil {
		return nil, err
	}
	m.goroutines.Go(m.watchMemory)
	return m, nil
}

// Close lets go of the containers, which run on.
func (m *Manager) Close() {
	m.mu.Lock()
	m.detach()
	m.mu.Unlock()
	m.goroutines.Wait()
	m.supervisors.Close()
}

// Start admits a container, once. Whatever goes wrong with it is reported as its exit.
func (m *Manager) Start(claims *api.TokenClaims, spec *api.LaunchSpec) {
	id := claims.GetContainerId()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.containers[id] != nil || m.ctx.Err() != nil {
		return
	}
	if m.Logs.Claimed(id) { // The log folder is the lasting proof that the token has been used.
		m.refuse(id, m.fault("its token has already been used"))
		return
	}
	devices, err := m.devices.take(claims.GetSize().GetNamed())
	c := m.add(id, &admitted{
		Boot: m.boot, Claims: claims, Spec: spec, Devices: devices,
		Dir: filepath.Join(m.Disks.Pick(), id), Group: m.Group.Child(id),
	})
	if err == nil {
		err = supervisor.Append(c.journalPath(), journal{Version: journalVersion, Admission: c.admitted})
	}
	if err == nil {
		err = m.Logs.Claim(id)
	}
	if err != nil {
		c.run(func() { c.post(lifecycle.Failed{Exit: m.fault(err.Error())}) })
		return
	}
	c.run(c.prepare)
}

// Stop ends a container for a reason. If it has not started, it never will; its exit is reported all the same.
func (m *Manager) Stop(id string, cause api.ExitCause, diagnostics string) {
	reason := &api.Exit{Code: lifecycle.NoCode, Cause: cause, Diagnostics: diagnostics}
	m.mu.Lock()
	c := m.containers[id]
	if c == nil && m.ctx.Err() == nil {
		if err := m.Logs.Claim(id); err != nil {
			m.Log.Warn("cannot mark a container as stopped", "container", id, "error", err)
		}
		m.refuse(id, reason)
	}
	m.mu.Unlock()
	if c != nil {
		c.post(lifecycle.StopRequested{Reason: reason})
	}
}

// refuse reports the exit of a container that never starts. The caller has locked the table.
func (m *Manager) refuse(id string, exit *api.Exit) {
	c := m.add(id, &admitted{})
	c.run(func() { c.post(lifecycle.Failed{Exit: exit}) })
}

// Signal signals a container's program, and none of its children, if it is running.
func (m *Manager) Signal(id string, signal syscall.Signal) {
	if c := m.find(id); c != nil && c.Boot == m.boot {
		if j, err := readJournal(c.journalPath()); err == nil && j.Program != nil {
			j.Program.Signal(signal)
		}
	}
}

// Acknowledge says that a container's exit is safe with the resource manager.
func (m *Manager) Acknowledge(id string) {
	if c := m.find(id); c != nil {
		c.post(lifecycle.Acknowledged{})
	}
}

// Statuses describes the containers that have not ended, and the exits that are not acknowledged.
func (m *Manager) Statuses() []*api.ContainerStatus {
	var statuses []*api.ContainerStatus
	for _, c := range m.all() {
		statuses = append(statuses, c.status.Load())
	}
	return statuses
}

// Ended returns a channel that is closed once the container's processes are gone, or nil if there is no such container.
func (m *Manager) Ended(id string) <-chan struct{} {
	if c := m.find(id); c != nil {
		return c.ended
	}
	return nil
}

// StopAll stops the containers that match, and waits until nothing is left of them but their exits.
func (m *Manager) StopAll(ctx context.Context, match func(*api.TokenClaims) bool, cause api.ExitCause, diagnostics string) error {
	matching := slices.DeleteFunc(m.all(), func(c *container) bool { return !match(c.Claims) })
	for _, c := range matching {
		if !c.hasEnded() {
			c.post(lifecycle.StopRequested{Reason: &api.Exit{Cause: cause, Diagnostics: diagnostics}})
		}
	}
	for _, c := range matching {
		select {
		case <-c.cleaned:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s to end: %w", c.id, context.Cause(ctx))
		}
	}
	return nil
}

// Load is what the containers that have not ended add up to.
type Load struct {
	Containers      int
	Allocated       *api.Resources
	UsedMemoryBytes int64 // as last sampled
}

// Load adds up the containers.
func (m *Manager) Load() (load Load) {
	for _, c := range m.all() {
		if !c.hasEnded() {
			load.Containers++
			load.Allocated = load.Allocated.Plus(c.Claims.GetSize())
			load.UsedMemoryBytes += c.memoryBytes.Load()
		}
	}
	return load
}

func (m *Manager) find(id string) *container {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.containers[id]
}

func (m *Manager) all() []*container {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.containers))
}

// fault is the exit of a container that the node let down.
func (m *Manager) fault(cause string) *api.Exit {
	return &api.Exit{Code: lifecycle.NoCode, Cause: api.ExitCause_EXIT_CAUSE_NODE_FAULT, Diagnostics: m.here(cause)}
}

func (m *Manager) here(what string) string { return what + " on node " + m.Node }

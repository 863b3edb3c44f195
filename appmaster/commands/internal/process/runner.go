package process

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
)

// Runner runs commands, any number at once.
type Runner struct {
	null *os.File
	// root holds the slots' groups. It is zero if there are no cgroups to be had.
	root cgroup.Group
	// mostCores is the quota above the root, which a v1 kernel lets no group exceed.
	mostCores int64
	guard     *guard
	// programs remembers where a PATH had a name.
	programs sync.Map

	mu    sync.Mutex
	slots int
	free  []*slot
}

// InContainer returns a runner for a process whose node ends all that it leaves behind.
// It makes its cgroups under the group, unless that is zero.
func InContainer(group cgroup.Group) (*Runner, error) {
	null, err := os.Open(os.DevNull)
	return &Runner{null: null, root: group, mostCores: group.Bounds().CPUQuota}, err
}

// Guarded returns a runner for any other process, which makes cgroups if it may and
// wants to. It starts a guard, which cleans up even if this process is killed.
func Guarded(wantCgroups bool) (*Runner, error) {
	var root cgroup.Group
	if wantCgroups {
		root, _ = cgroup.NewRoot("bobbin-commands-" + strings.ToLower(rand.Text()[:10])) // Few users may.
	}
	r, err := InContainer(root)
	if err == nil {
		r.guard, err = startGuard(root)
	}
	if err != nil {
		return nil, errors.Join(err, root.Remove())
	}
	return r, nil
}

// Close kills whatever a guarded runner still runs, and removes its cgroups.
func (r *Runner) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.free {
		_ = s.group.Close() // The guard tries harder.
	}
	r.free = nil
	return errors.Join(r.guard.dismiss(), r.null.Close())
}

// find resolves a bare name as the command's own shell would.
func (r *Runner) find(command Command) (string, error) {
	name := command.Argv[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range command.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	key := [...]string{name, search, command.Dir}
	if path, ok := r.programs.Load(key); ok {
		return path.(string), nil //nolint:forcetypeassert // Stored below.
	}
	for _, dir := range filepath.SplitList(search) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(command.Dir, dir)
		}
		if path, err := exec.LookPath(cmp.Or(dir, ".") + "/" + name); err == nil {
			r.programs.Store(key, path)
			return path, nil
		}
	}
	if err := checkFolder(command.Dir); err != nil {
		return "", err
	}
	reason := name + ": command not found"
	if _, err := os.Stat(filepath.Join(command.Dir, name)); err == nil && name != "" {
		reason += " (for the file in the working folder, write ./" + name + ")"
	}
	return "", &ExitError{codeNotFound, reason}
}

// slot is what one command after another runs in.
type slot struct {
	number int
	guard  *guard
	group  cgroup.Slot
	limits cgroup.Limits
	// memoryKills is the group's count after its last command.
	memoryKills int64
	// spoiled says that its group holds a process that would not die.
	spoiled bool
	buffers [2][64 << 10]byte
}

func (r *Runner) take(limits Limits) (*slot, error) {
	wanted := cgroup.Limits{MemoryBytes: limits.MemoryBytes, CPUWeight: int64(max(limits.Cores, 1)), CPUQuota: int64(limits.Cores)}
	if r.mostCores > 0 {
		wanted.CPUQuota = min(wanted.CPUQuota, r.mostCores)
	}
	s := r.claim(wanted)
	if s.limits == wanted {
		return s, nil
	}
	// A new group is simpler than lifting the old limits in the order that v1 demands.
	err := s.group.Close()
	if err == nil {
		s.group, err = r.root.Child("slot-" + strconv.Itoa(s.number)).OpenSlot(wanted)
	}
	if err != nil {
		return nil, fmt.Errorf("making a cgroup for the command: %w", err)
	}
	s.limits, s.memoryKills = wanted, 0
	return s, nil
}

// claim prefers a slot that has the limits already.
func (r *Runner) claim(limits cgroup.Limits) *slot {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.free) == 0 {
		r.slots++
		return &slot{number: r.slots - 1, guard: r.guard}
	}
	i := max(slices.IndexFunc(r.free, func(s *slot) bool { return s.limits == limits }), 0)
	s := r.free[i]
	r.free = slices.Delete(r.free, i, i+1)
	return s
}

func (r *Runner) give(s *slot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !s.spoiled {
		r.free = append(r.free, s)
	}
}

func (s *slot) start(path string, command Command, files []uintptr) (pid int, err error) {
	attr := &syscall.ProcAttr{Dir: command.Dir, Env: command.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true}}
	err = startIn(&s.group, attr.Sys, func() (err error) {
		pid, err = syscall.ForkExec(path, command.Argv, attr)
		return err
	})
	if err == nil {
		s.guard.note(s.number, pid)
	} else if pid > 0 { // It started, but this thread could not leave its group.
		s.spoiled = true
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	return pid, err
}

func (s *slot) vacate() {
	s.spoiled = !empty(s.group.Group, s.group.Occupied)
	s.guard.note(s.number, 0)
}

// emptyWait bounds the wait for a killed process, which a dead file server can hold for ever.
const emptyWait = 10 * time.Second

// empty kills a group's members until there are none, and reports whether it got there.
func empty(group cgroup.Group, occupied func() bool) bool {
	for began := time.Now(); occupied(); time.Sleep(time.Millisecond + time.Since(began)/10) {
		if time.Since(began) > emptyWait {
			return false
		}
		for _, pid := range group.Processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	return true
}

// ranOutOfMemory also sees the death of a child whose parent then exited with 0.
func (s *slot) ranOutOfMemory() bool {
	before := s.memoryKills
	s.memoryKills = s.group.MemoryKills()
	return s.memoryKills > before
}

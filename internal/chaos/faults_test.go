//go:build chaos && linux

package chaos

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/inject"
)

// A fault breaks a machine, and returns what mends it. It returns nil if there was nothing to break.
type fault struct {
	name string
	make func(n *nemesis, m *machine) (mend func())
}

var anyDaemonFaults = []fault{
	{"kill -9", killDaemon},
	{"SIGSTOP", func(_ *nemesis, m *machine) func() { return freeze(m.process.Pid) }},
	{"partition", func(_ *nemesis, m *machine) func() { return m.isolate() }},
	{"packet loss", func(n *nemesis, m *machine) func() {
		m.dropPercent(10 + n.IntN(30))
		return m.mendNetwork
	}},
	{"one-way partition from the managers", func(n *nemesis, m *machine) func() {
		m.dropFrom(n.managers...)
		return m.mendNetwork
	}},
	{"full disk", func(_ *nemesis, m *machine) func() { return m.fill() }},
	{"clock an hour off", func(n *nemesis, m *machine) func() {
		m.kill()
		m.start(inject.EnvSkew + "=" + pick(n.Rand, []string{"1h", "-1h"}))
		if slices.Contains(n.managers, m) {
			n.awaitManagers()
			_ = run(n.bobbin(context.Background(), "cluster", "transfer", m.name)) // It may lead already.
		}
		return func() { killDaemon(n, m)() }
	}},
}

var managerFaults = append([]fault{
	{"kill -9 of all", func(n *nemesis, _ *machine) func() {
		for _, m := range n.managers {
			m.kill()
		}
		return func() {
			for _, m := range n.managers {
				m.start()
			}
		}
	}},
	{"stalled log", func(n *nemesis, m *machine) func() {
		n.must(os.WriteFile(m.stallPath(), nil, 0o644))
		return func() { n.must(os.Remove(m.stallPath())) }
	}},
	{"damaged log", damageLog},
}, anyDaemonFaults...)

var nodeFaults = append([]fault{
	{"power cut", func(_ *nemesis, m *machine) func() {
		reconnect := m.isolate()
		m.kill()
		for _, pid := range m.processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return func() { reconnect(); m.start() }
	}},
	{"one-way partition from other nodes", func(n *nemesis, m *machine) func() {
		m.dropFrom(n.nodes...)
		return m.mendNetwork
	}},
	{"kill -9 in a container", func(n *nemesis, m *machine) func() {
		if pids := m.processes(); len(pids) == 0 || syscall.Kill(pick(n.Rand, pids), syscall.SIGKILL) != nil {
			return nil
		}
		return func() {}
	}},
	{"SIGSTOP in a container", func(n *nemesis, m *machine) func() {
		if pids := m.processes(); len(pids) > 0 {
			return freeze(pick(n.Rand, pids))
		}
		return nil
	}},
	{"damaged shuffle files", damageShuffle},
	{"kill -9 under the sentinel", func(n *nemesis, _ *machine) func() {
		killDaemon(n, n.steady)()
		return func() {}
	}},
}, anyDaemonFaults...)

func killDaemon(_ *nemesis, m *machine) func() {
	m.kill()
	return func() { m.start() }
}

func freeze(pid int) func() {
	process, _ := os.FindProcess(pid) // The handle stays with this process, if its pid is used again.
	_ = process.Signal(syscall.SIGSTOP)
	return func() { _ = process.Signal(syscall.SIGCONT) }
}

// damageLog overwrites parts of a manager's log. It must then work as before, or refuse to
// start, in which case it is replaced as the manual says.
func damageLog(n *nemesis, m *machine) func() {
	m.kill()
	n.scribble(filepath.Join(m.dir(), "raft", "raft.db"), 8<<n.IntN(6))
	return func() {
		m.doomed.Store(true)
		m.start()
		n.await(m.name+" to start or refuse", func(ctx context.Context) (err error) {
			if m.alive() {
				_, err = n.probe(ctx, m, "/readyz")
			}
			return err
		})
		if m.doomed.Store(false); m.alive() {
			return
		}
		if log := m.logTail(); !strings.Contains(log, "is damaged") {
			n.t.Errorf("%s stopped without naming the damage:\n%s", m.name, log)
		}
		n.count("managers replaced")
		n.await(m.name+"'s removal", func(ctx context.Context) error { return run(n.bobbin(ctx, "cluster", "remove", m.name)) })
		n.must(os.RemoveAll(m.dir()))
		n.join(m, "manager")
	}
}

func damageShuffle(n *nemesis, m *machine) (mend func()) {
	_ = filepath.WalkDir(m.dir(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && slices.Contains([]string{".data", ".index"}, filepath.Ext(path)) && n.IntN(2) == 0 {
			n.scribble(path, 1)
			mend = func() {}
		}
		return nil
	})
	return mend
}

func (n *nemesis) scribble(path string, places int) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) && places == 1 {
		return // Its application has just ended.
	}
	n.must(err)
	defer file.Close()
	info, err := file.Stat()
	n.must(err)
	for range min(int64(places), info.Size()) {
		_, _ = file.WriteAt([]byte{byte(n.Uint32())}, n.Int64N(info.Size()))
	}
}

// nemesis makes one fault at a time.
type nemesis struct {
	*cluster
	*rand.Rand
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// torment goes through the faults in random order, again and again, until ctx ends.
func (n *nemesis) torment(ctx context.Context, kind string, faults []fault, victim func() *machine, settle func()) {
	wanted := regexp.MustCompile(*only)
	for ctx.Err() == nil {
		for _, i := range n.Perm(len(faults)) {
			f := faults[i]
			name := kind + ": " + f.name
			if ctx.Err() != nil || !wanted.MatchString(name) {
				continue
			}
			m, lasts := victim(), n.length()
			mend := f.make(n, m)
			if mend == nil {
				continue
			}
			n.t.Logf("%s %s, on %s for %s", stamp(), name, m.name, lasts)
			n.count("faults")
			n.count("faults of a " + name)
			sleep(ctx, lasts)
			mend()
			settle()
			sleep(ctx, 2*time.Second)
		}
		sleep(ctx, time.Second)
	}
}

// length is mostly short, and now and then longer than a node's timeout.
func (n *nemesis) length() time.Duration {
	if n.IntN(12) == 0 {
		return 40 * time.Second
	}
	return time.Duration(1+n.IntN(8)) * time.Second
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

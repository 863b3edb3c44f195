// Package local is the cluster manager for local, local[N], local[*] and local[N,F]:
// one executor of N cores inside the driver, whose tasks may each fail F times.
package local

import (
	"cmp"
	"context"
	"errors"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/pbnjay/memory"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/clustermanager/tasks"
)

func init() { cm.Register("local", Manager{}) }

// Manager implements [cm.Manager].
type Manager struct{ backend.BaseManager }

// Forms shows the URLs that the manager claims.
func (Manager) Forms() []string { return []string{"local", "local[N]", "local[*]", "local[N,F]"} }

// CanCreate reports whether the URL is a local one.
func (Manager) CanCreate(url string) bool { return url == "local" || strings.HasPrefix(url, "local[") }

var form = regexp.MustCompile(`^local(?:\[\s*(\*|\d{1,5})\s*(?:,\s*(\d{1,4})\s*)?\])?$`)

func parse(url string) (cores, maxFailures int, err error) {
	match := form.FindStringSubmatch(url)
	if match == nil {
		return 0, 0, cm.Usagef("the master URL %q is not one of %s", url, strings.Join(Manager{}.Forms(), " | "))
	}
	cores, _ = strconv.Atoi(cmp.Or(match[1], "1"))
	maxFailures, _ = strconv.Atoi(cmp.Or(match[2], "1"))
	if match[1] == "*" {
		cores = runtime.GOMAXPROCS(0)
	}
	if cores == 0 || maxFailures == 0 {
		return 0, 0, cm.Usagef("the numbers in the master URL %q must be at least 1", url)
	}
	return cores, maxFailures, nil
}

// CreateTaskScheduler returns the base scheduler, which retries only if the URL says so.
func (Manager) CreateTaskScheduler(driver cm.Driver) (cm.TaskScheduler, error) {
	_, maxFailures, err := parse(driver.Config().Master)
	if err != nil {
		return nil, err
	}
	return tasks.New(driver, tasks.Options{MaxFailures: maxFailures}), nil
}

// CreateSchedulerBackend returns a [Backend].
func (Manager) CreateSchedulerBackend(driver cm.Driver, scheduler cm.TaskScheduler) (cm.SchedulerBackend, error) {
	config := driver.Config()
	cores, _, err := parse(config.Master)
	if err != nil {
		return nil, err
	}
	// Each core gets what it would on a cluster, if the machine has that much.
	size := config.Executor.MemoryBytes * int64(cores) / int64(config.Executor.Cores)
	if total := int64(memory.TotalMemory()); total > 0 {
		size = min(size, max(total/2, config.Executor.MemoryBytes), total)
	}
	b := &Backend{driver: driver}
	b.Endpoint = backend.NewEndpointWith(driver, scheduler, b, cm.Capacity{
		Cores: cores, MemoryBytes: size, Resources: config.Executor.Resources, Expected: 1, Most: 1,
	})
	return b, nil
}

// Backend runs its one executor in process. Orders and reports are those of any other.
type Backend struct {
	*backend.Endpoint
	driver cm.Driver

	wanted   bool
	started  int
	executor cm.Executor
	closing  sync.WaitGroup
}

// Start starts the executor.
func (b *Backend) Start(context.Context) (cm.Attempt, error) {
	b.Begin()
	return backend.NewAttempt("local"), nil
}

// Want implements [backend.Provider].
func (b *Backend) Want(count int, _ []string) {
	if b.wanted = count > 0; !b.wanted || b.executor != nil {
		return
	}
	b.started++
	host, _ := os.Hostname()
	capacity := b.Capacity()
	var err error
	b.executor, err = b.StartInProcess(cm.ExecutorSpec{
		ID: cm.ExecutorID("local-" + strconv.Itoa(b.started)), Node: host, Host: host,
		Cores: capacity.Cores, MemoryBytes: capacity.MemoryBytes, Resources: capacity.Resources,
	})
	if err != nil {
		b.driver.Fail(err)
	}
}

// Kill implements [backend.Provider].
func (b *Backend) Kill(cm.ExecutorID) {
	killed := b.executor
	b.executor = nil
	b.closing.Go(func() {
		if err := killed.Close(); err != nil {
			b.driver.Logger().Warn("closing an executor", "error", err)
		}
	})
	if b.wanted {
		b.Want(1, nil)
	}
}

// Stop ends the executor and removes its files.
func (b *Backend) Stop(ctx context.Context, _ cm.Outcome) error {
	b.Dismiss(ctx)
	if ctx.Err() != nil {
		return errors.New("the driver's loop did not answer")
	}
	b.closing.Wait()
	if b.executor == nil {
		return nil
	}
	return b.executor.Close()
}

// ConfirmAttempt succeeds, as there is never another attempt.
func (*Backend) ConfirmAttempt(context.Context) error { return nil }

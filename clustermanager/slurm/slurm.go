// Package slurm is the cluster manager for slurm://[partition]: each executor is a Slurm
// job. The program and the user's home folder must be on a file system that the nodes share.
// Slurm's own SBATCH_* variables set the account, the time limit and the like.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/internal/userstate"
)

const scheme = "slurm://"

func init() { cm.Register("slurm", Manager{}) }

// Manager implements [cm.Manager].
type Manager struct{ backend.BaseManager }

// Forms shows the URLs that the manager claims.
func (Manager) Forms() []string { return []string{scheme + "[partition]"} }

// CanCreate reports whether the URL is a Slurm one.
func (Manager) CanCreate(url string) bool { return strings.HasPrefix(url, scheme) }

// CreateSchedulerBackend returns a [Backend].
func (Manager) CreateSchedulerBackend(driver cm.Driver, scheduler cm.TaskScheduler) (cm.SchedulerBackend, error) {
	if _, err := exec.LookPath("sbatch"); err != nil {
		return nil, fmt.Errorf("%s needs Slurm's commands: %w", scheme, err)
	}
	b := &Backend{driver: driver, fleet: newFleet()}
	b.Endpoint = backend.NewEndpoint(driver, scheduler, b.fleet)
	return b, nil
}

// Backend obtains executors through sbatch.
type Backend struct {
	*backend.Endpoint
	driver cm.Driver
	fleet  *fleet
	// dir holds the batch script and the executors' output.
	dir string
	// stopFleet returns once every job has been cancelled.
	stopFleet func() error
}

// Start opens the driver's port and submits the first executors.
func (b *Backend) Start(ctx context.Context) (attempt cm.Attempt, err error) {
	config := b.driver.Config()
	host := config.Driver.Host
	if host == "" {
		if host, err = os.Hostname(); err != nil {
			return attempt, err
		}
	}
	if _, err = b.Listen(host); err != nil {
		return attempt, err
	}
	if b.dir, err = userstate.TempDir("slurm"); err != nil {
		return attempt, err
	}
	commands, err := newCommands(ctx, config, b.dir, b.ExecutorEnv(config.FilesDir))
	if err != nil {
		return attempt, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error, 1)
	go func() { stopped <- b.fleet.run(ctx, commands, b.driver, b.Endpoint) }()
	b.stopFleet = func() error {
		cancel()
		return <-stopped
	}
	b.Begin()
	return backend.NewAttempt("slurm"), nil
}

// Stop cancels the executors' jobs. Their output is kept if the application failed.
func (b *Backend) Stop(ctx context.Context, outcome cm.Outcome) (err error) {
	b.Dismiss(ctx)
	b.Close()
	if b.stopFleet != nil {
		if err = b.stopFleet(); outcome.ExitCode != 0 && !outcome.Killed && b.fleet.submitted > 0 {
			b.driver.Logger().Info("the executors' output is kept", "folder", b.dir)
			return err
		}
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

// ConfirmAttempt succeeds, as there is never another attempt.
func (*Backend) ConfirmAttempt(context.Context) error { return nil }

// Package yarn is the cluster manager for yarn and yarn://h1:p,h2:p: an application master
// asks Bobbin's resource manager for containers and starts executors in them.
//
// In cluster mode the driver is that master. In client mode it stays with the submitter,
// and a small master, the launcher, acts for it.
package yarn

import (
	"context"
	"strings"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/clustermanager/internal/rmapp"
)

func init() {
	cm.Register("yarn", Manager{})
	cm.RegisterRole(launcherRole, runLauncher)
}

// Manager implements [cm.Manager].
type Manager struct{ backend.BaseManager }

// Forms shows the URLs that the manager claims.
func (Manager) Forms() []string { return []string{"yarn", "yarn://h1:p,h2:p"} }

// CanCreate reports whether the URL is a yarn one.
func (Manager) CanCreate(url string) bool { return url == "yarn" || strings.HasPrefix(url, "yarn://") }

// CreateTaskScheduler returns a [Scheduler] or a [ClusterScheduler].
func (Manager) CreateTaskScheduler(driver cm.Driver) (cm.TaskScheduler, error) {
	if driver.Config().DeployMode == cm.ClusterMode {
		return ClusterScheduler{newScheduler(driver)}, nil
	}
	return newScheduler(driver), nil
}

// CreateSchedulerBackend returns a [ClientBackend] or a [ClusterBackend].
func (Manager) CreateSchedulerBackend(driver cm.Driver, scheduler cm.TaskScheduler) (cm.SchedulerBackend, error) {
	if cluster, ok := scheduler.(ClusterScheduler); ok {
		return newClusterBackend(driver, cluster), nil
	}
	addresses, err := addressesOf(driver.Config().Master)
	if err != nil {
		return nil, err
	}
	return newClientBackend(driver, scheduler.(*Scheduler), addresses), nil //nolint:forcetypeassert // It is this manager's own.
}

// Submit starts the driver in a container.
func (Manager) Submit(ctx context.Context, config *cm.Config) (cm.Application, error) {
	addresses, err := addressesOf(config.Master)
	if err != nil {
		return nil, err
	}
	return rmapp.Submit(ctx, config, addresses)
}

// addressesOf returns none for the URL that leaves them to the profile.
func addressesOf(url string) ([]string, error) {
	if url == "yarn" {
		return nil, nil
	}
	return rmapp.ParseAddresses(url)
}

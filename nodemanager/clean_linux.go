package nodemanager

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/nodemanager/container"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
	"github.com/bobbin-cluster/bobbin/nodemanager/localize"
	"github.com/bobbin-cluster/bobbin/nodemanager/logs"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Clean stops the containers of a node whose daemon is not running, and removes its cgroups.
// The next daemon reports their exits.
func Clean(ctx context.Context, dir string, log *slog.Logger) error {
	if _, err := os.Stat(filepath.Join(dir, storeFile)); errors.Is(err, os.ErrNotExist) {
		return nil // No daemon ever got as far as running anything.
	}
	store, err := openStore(dir)
	if err != nil {
		return err
	}
	defer store.close()
	config := container.Config{
		Node: store.Node, Dir: store.path(journalsDir), Disks: disk.NewSet(nil, 0), AdoptOnly: true, Observer: unobserved{}, Log: log,
	}
	const unlimited = 1 << 62
	if config.Files, err = localize.Open(localize.Config{Dir: store.path(cacheDir), LimitBytes: unlimited}); err != nil {
		return err
	}
	if config.Logs, err = logs.Open(logs.Config{Dir: store.path(logsDir)}); err != nil {
		return err
	}
	containers, err := container.Open(config)
	if err != nil {
		return err
	}
	defer containers.Close()
	all := func(*api.TokenClaims) bool { return true }
	if err := containers.StopAll(ctx, all, api.ExitCause_EXIT_CAUSE_NODE_LOST, "node "+store.Node+" was shut down"); err != nil {
		return err
	}
	return store.removeGroups(cgroup.Group{})
}

type unobserved struct{}

func (unobserved) Changed(*api.ContainerStatus) {}
func (unobserved) Launched(time.Duration)       {}
func (unobserved) Ended(string, *api.Exit)      {}

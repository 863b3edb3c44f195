package standalone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/internal/tree"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

const localClusterForm = "local-cluster[N,cores,MiB]"

func init() { cm.Register("local-cluster", LocalClusterManager{}) }

// LocalClusterManager implements [cm.Manager] for local-cluster[N,cores,MiB]: a throwaway
// cluster of real processes, with N nodes of that size. It needs the bobbin binary, in
// $BOBBIN_BIN or PATH.
type LocalClusterManager struct{ backend.BaseManager }

// Forms shows the URLs that the manager claims.
func (LocalClusterManager) Forms() []string { return []string{localClusterForm} }

// CanCreate reports whether the URL is a local-cluster one.
func (LocalClusterManager) CanCreate(url string) bool { return strings.HasPrefix(url, "local-cluster") }

var localClusterURL = regexp.MustCompile(`^local-cluster\[\s*([1-9]\d{0,3})\s*,\s*([1-9]\d{0,3})\s*,\s*([1-9]\d{0,8})\s*\]$`)

// CreateSchedulerBackend returns a [LocalClusterBackend].
func (LocalClusterManager) CreateSchedulerBackend(driver cm.Driver, scheduler cm.TaskScheduler) (cm.SchedulerBackend, error) {
	config := driver.Config()
	match := localClusterURL.FindStringSubmatch(config.Master)
	if match == nil {
		return nil, cm.Usagef("the master URL %q is not %s with numbers above 0", config.Master, localClusterForm)
	}
	nodes, _ := strconv.Atoi(match[1])
	cores, _ := strconv.Atoi(match[2])
	mebibytes, _ := strconv.ParseInt(match[3], 10, 64)
	executor, memory := &config.Executor, mebibytes*units.MiB
	perNode := min(cores/executor.Cores, int(memory/executor.MemoryBytes))
	if perNode == 0 {
		return nil, cm.Usagef("an executor needs %s and %s, but each node of %s has %d and %s (see --executor-cores and --executor-memory)",
			text.Counted(executor.Cores, "core"), units.FormatSize(executor.MemoryBytes), config.Master, cores, units.FormatSize(memory))
	}
	binary, err := exec.LookPath(cmp.Or(os.Getenv(cm.EnvBinary), "bobbin"))
	if err != nil {
		return nil, fmt.Errorf("its daemons are the bobbin binary, which must be in $%s or PATH: %w", cm.EnvBinary, err)
	}
	// Nobody else uses the cluster, so there is no reason to start small.
	executor.Count = cmp.Or(executor.Count, nodes*perNode)
	return &LocalClusterBackend{
		Backend: newBackend(driver, scheduler, nil),
		options: devcluster.Options{Binary: binary, Attached: true, Managers: 1, Nodes: nodes, NodeCores: cores, NodeMemoryBytes: memory},
	}, nil
}

// LocalClusterBackend is a [Backend] with a cluster of its own, which ends with the driver.
type LocalClusterBackend struct {
	*Backend
	options devcluster.Options
	daemons *devcluster.Cluster
}

// Start starts the daemons, then the application.
func (b *LocalClusterBackend) Start(ctx context.Context) (attempt cm.Attempt, err error) {
	if b.options.Dir, err = os.MkdirTemp("", "bobbin-local-cluster-"); err != nil {
		return attempt, err
	}
	if b.daemons, err = devcluster.Up(ctx, b.options); err != nil {
		return attempt, err
	}
	b.cluster.Profile = b.daemons.Profile()
	attempt, err = b.Backend.Start(ctx)
	attempt.Keeper = nil // What this cluster keeps goes with it.
	return attempt, err
}

// Stop ends the application, then the daemons.
func (b *LocalClusterBackend) Stop(ctx context.Context, outcome cm.Outcome) error {
	err := b.Backend.Stop(ctx, outcome)
	if b.daemons != nil {
		err = errors.Join(err, b.daemons.Down(ctx))
	}
	return errors.Join(err, tree.Remove(b.options.Dir))
}

package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/credentials"

	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/httpd"
	"github.com/bobbin-cluster/bobbin/internal/join"
	"github.com/bobbin-cluster/bobbin/internal/logarchive"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/version"
	"github.com/bobbin-cluster/bobbin/internal/vitals"
	"github.com/bobbin-cluster/bobbin/nodemanager/container"
	"github.com/bobbin-cluster/bobbin/nodemanager/hadoop"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
	"github.com/bobbin-cluster/bobbin/nodemanager/localize"
	"github.com/bobbin-cluster/bobbin/nodemanager/logs"
	"github.com/bobbin-cluster/bobbin/nodemanager/shuffle"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// node ties the daemon's parts together.
type node struct {
	config Config
	log    *slog.Logger
	info   *api.NodeInfo
	store  *store
	group  cgroup.Group

	disks      *disk.Set
	files      *localize.Cache
	logs       *logs.Store
	shuffle    *shuffle.Service
	containers *container.Manager
	hadoop     *hadoop.Launcher
	tracker    *client.NodeTracker
	metrics    *metrics

	leaderClock api.LeaderClock
	tokenKey    atomic.Pointer[api.TokenKey]
	registered  chan struct{} // closed once there is a key
	problem     atomic.Pointer[string]
	checkNow    bell
	sweepNow    bell
	finished    applicationQueue
}

// bell wakes a loop. Rings that come while it is busy count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Run serves until ctx ends or the cluster refuses the node. Containers run on when it returns.
func Run(ctx context.Context, config Config, identity *auth.Identity, cluster *client.Client, log *slog.Logger) error {
	if err := config.Validate(); err != nil {
		return err
	}
	store, err := openStore(config.Dir)
	if err != nil {
		return err
	}
	defer store.close()
	store.Node = identity.Name
	n := &node{
		config: config, log: log, store: store,
		registered: make(chan struct{}), checkNow: newBell(), sweepNow: newBell(), finished: newApplicationQueue(),
	}
	n.tracker, n.metrics = cluster.NewNodeTracker(n), newMetrics(n)
	n.tracker.OnOutage = func(err error) {
		n.log.Warn("no leader can be reached; if the managers have moved, restart with --managers", "tried", cluster.Addresses(), "error", err)
	}

	var listeners [3]net.Listener
	for i, address := range []string{config.Listen, config.HTTP, config.ShuffleListen} {
		if listeners[i], err = new(net.ListenConfig).Listen(ctx, "tcp", address); err != nil {
			return err
		}
		defer listeners[i].Close()
	}
	rpcListener, httpListener, shuffleListener := listeners[0], listeners[1], listeners[2]
	n.info = &api.NodeInfo{
		Id: identity.Name, Host: config.Host, Rack: config.Rack, Labels: config.Labels,
		RpcAddress: n.advertised(rpcListener), HttpAddress: n.advertised(httpListener), ShuffleAddress: n.advertised(shuffleListener),
		LogArchiveUrl: config.LogArchive, StoreId: store.ID, HttpUrl: httpd.URL(httpListener.Addr(), config.Host), Version: version.Number(),
	}
	serveHadoop, err := n.openHadoop(ctx)
	if err != nil {
		return err
	}
	defer n.releaseGroups()
	if err := n.open(cluster); err != nil {
		return err
	}
	defer n.containers.Close()
	n.checkHealth(ctx)
	vitals.Register(n.metrics.registry, identity, append([]string{store.dir}, config.Disks...)...)

	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	server := rpc.NewGuard(credentials.NewTLS(identity.ServerConfig()), n.identify)
	api.RegisterNodeManagerServer(server, service{node: n})
	defer server.Stop()
	router := httpd.NewRouter(n.metrics.registry, n.ready)
	defer mountREST(router, identity.Name, cluster).Close()
	web := httpd.Serve(httpListener, router, identity.ServerConfig(), log)
	defer web.Close()
	background.Go(func() { _ = server.Serve(rpcListener) })
	background.Go(func() { n.shuffle.Serve(ctx, shuffleListener) })
	background.Go(func() { serveHadoop(ctx) })
	background.Go(func() { n.watchHealth(ctx) })
	background.Go(func() { n.keepHouse(ctx) })
	background.Go(func() { join.NodeRenewal(identity, cluster, config.Dir, config.Host).Run(ctx, log) })

	log.Info("node manager started", "node", n.info.GetId(), "rpc", n.info.GetRpcAddress(), "capacity", n.info.GetCapacity().Text(),
		"isolation", n.info.GetIsolation(), "adopted", n.containers.Load().Containers)
	if err := n.tracker.Run(ctx); ctx.Err() == nil {
		return fmt.Errorf("the cluster refused this node: %w", err)
	}
	return nil
}

func (n *node) advertised(listener net.Listener) string {
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(n.config.Host, port)
}

// open takes over what the last daemon left.
func (n *node) open(cluster *client.Client) (err error) {
	config, name := &n.config, n.info.GetId()
	var devices map[string][]string
	if n.info.Capacity, devices, err = config.capacity(); err != nil {
		return err
	}
	if config.LogArchive != "" {
		if _, err := logarchive.Locate(config.LogArchive, "any", name); err != nil {
			return fmt.Errorf("--log-archive: %w", err)
		}
	}
	n.chooseIsolation()
	if err := errors.Join(n.store.save(), n.openDisks()); err != nil {
		return err
	}
	if n.shuffle, err = shuffle.Open(n.store.path(shuffleDir), n.disks); err != nil {
		return err
	}
	if n.files, err = localize.Open(localize.Config{
		Dir: n.store.path(cacheDir), LimitBytes: int64(config.CacheSize), Download: cluster.Download,
	}); err != nil {
		return err
	}
	if n.logs, err = logs.Open(logs.Config{
		Dir: n.store.path(logsDir), ContainerLimitBytes: int64(config.LogSize), TotalLimitBytes: int64(config.LogTotalSize), Retention: config.LogRetention,
	}); err != nil {
		return err
	}
	containers := container.Config{
		Node: name, Dir: n.store.path(journalsDir), Disks: n.disks, Accounts: config.accounts(), Env: config.environment(name),
		Devices: devices, Grace: config.KillGrace, Group: n.group, MaxProcesses: config.MaxProcesses,
		Files: n.files, Logs: n.logs, Services: n.services, Observer: n, Log: n.log,
	}
	if !config.CPUBurst {
		containers.QuotaBelowCores, _ = machine()
	}
	n.containers, err = container.Open(containers)
	return err
}

func (n *node) chooseIsolation() {
	if n.config.Cgroups {
		var err error
		if n.group, err = n.store.newGroup(); err != nil {
			n.log.Info("no rights to cgroups, so only memory is limited, by watching process trees", "cause", err)
		}
	}
	switch {
	case n.group.IsZero():
		n.info.Isolation = "process tree"
	case n.group.Unified != "":
		n.info.Isolation = "cgroups v2"
	default:
		n.info.Isolation = "cgroups v1"
	}
}

// openDisks gives the node a folder of its own on each disk, since it deletes what it does not know there.
func (n *node) openDisks() error {
	var dirs []string
	for _, dir := range n.config.Disks {
		dir, err := filepath.Abs(filepath.Join(dir, "bobbin-"+n.info.GetId()))
		if err != nil {
			return err
		}
		dirs = append(dirs, dir)
	}
	if len(dirs) == 0 {
		dirs = []string{n.store.path(workDir)}
	}
	n.disks = disk.NewSet(dirs, int64(n.config.DiskReserve))
	return nil
}

// releaseGroups leaves no cgroup behind a node that stops with nothing running.
func (n *node) releaseGroups() {
	if n.containers == nil || n.containers.Load().Containers > 0 {
		return
	}
	if err := n.store.removeGroups(cgroup.Group{}); err != nil {
		n.log.Warn("cannot remove the node's cgroup", "error", err)
	}
}

// services prepares the shuffle service for a container that asks for it.
func (n *node) services(claims *api.TokenClaims, spec *api.LaunchSpec, owner account.Account, onDisk string) (map[string]string, error) {
	secret, wanted := spec.GetServiceData()[api.ShuffleService]
	if !wanted {
		return map[string]string{}, nil
	}
	dir, err := n.shuffle.Admit(claims.GetApplicationId(), apptls.Secret(secret), owner, onDisk)
	return map[string]string{api.EnvShuffleAddress: n.info.GetShuffleAddress(), api.EnvShuffleDir: dir}, err
}

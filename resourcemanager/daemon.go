package resourcemanager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/httpd"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/vitals"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/artifacts"
	"github.com/bobbin-cluster/bobbin/resourcemanager/audit"
	"github.com/bobbin-cluster/bobbin/resourcemanager/hadoop"
	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/admin"
	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/service"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

// ErrRemoved is why a manager that was removed from its cluster does not start again.
var ErrRemoved = errors.New("this manager has been removed from the cluster")

// Run is a manager, until ctx ends or the manager is removed from its cluster. Its folder
// comes from Init or Restore, or is made now by joining.
func Run(ctx context.Context, config Config) error {
	config = config.withDefaults()
	if !isMade(config.Dir) {
		if err := joinCluster(ctx, config); err != nil {
			return err
		}
	}
	f, err := openFolder(config.Dir)
	if err != nil {
		return err
	}
	if config.Place, err = f.settle(config.Place); err != nil {
		return err
	}
	d, err := assemble(config, f)
	if err != nil {
		return err
	}
	err = d.run(ctx)
	if errors.As(err, new(*replica.DamagedError)) {
		return fmt.Errorf("%w. If the other managers have a quorum, run `bobbin cluster remove %s`, move %s away and join again; if not, use `bobbin cluster recover` on a sound manager, or `bobbin cluster restore`", err, config.Name, config.Dir)
	}
	return err
}

// daemon holds the parts of a manager.
type daemon struct {
	config   Config
	folder   *folder
	log      *slog.Logger
	registry *prometheus.Registry
	peers    *rpc.Pool

	// The log, and the two states that it feeds.
	replica    *replica.Replica
	cluster    *state.Machine
	clusterLog *replica.Log[error]
	ledger     *state.Admin

	// What answers calls, behind the gate.
	gate      *gate
	service   *service.Service
	admin     *admin.Service
	artifacts *artifacts.Keeper
	hadoop    *hadoop.Door
	audit     *audit.Log

	// Set by run.
	httpURL string
	stop    context.CancelCauseFunc

	standing sync.Mutex // Guards the folder's.
}

// assemble makes the parts of a manager, and starts none of them.
func assemble(config Config, f *folder) (*daemon, error) {
	d := &daemon{
		config: config, folder: f, log: config.Log, registry: httpd.NewRegistry(), peers: rpc.NewPool(f.identity.ClientConfig(auth.RoleManager)),
		cluster: state.NewMachine(), ledger: state.NewAdmin(),
	}
	d.replica = replica.New(replica.Config{
		Dir: filepath.Join(f.dir, raftFolder), Identity: f.identity, Address: config.Address(), Lineage: f.Lineage,
		Log: d.log, Metrics: d.registry, BeforeWrite: config.beforeWrite,
	})
	ledgerLog := replica.Attach(d.replica, "admin", d.ledger)
	d.clusterLog = replica.Attach(d.replica, "applications", d.cluster)
	store, err := artifacts.OpenStore(filepath.Join(f.dir, artifactsFolder))
	if err != nil {
		return nil, err
	}
	d.artifacts = artifacts.NewKeeper(artifacts.Config{
		Address: config.Address(), Store: store, State: d.ledger, Ledger: ledgerLog, Replica: d.replica, Peers: d.peers,
		Policy: config.artifactPolicy(), InUse: func() map[string]bool { return d.cluster.Fork().ArtifactsInUse() }, Log: d.log, Metrics: d.registry,
	})
	d.audit = audit.New(f.dir, config.Name, d.log, d.registry)
	d.gate = &gate{replica: d.replica, key: d.signingKey}
	d.service = service.New(service.Config{Log: d.log, Metrics: d.registry, ClaimArtifacts: d.artifacts.Claim})
	d.admin = admin.New(admin.Config{
		Identity: f.identity, Lineage: f.Lineage, HTTP: func() string { return d.httpURL }, ScratchDir: f.dir,
		CertificateLifetime: config.CertificateLifetime, Audit: d.audit,
		State: d.ledger, Ledger: ledgerLog, Replica: d.replica, Artifacts: d.artifacts, Peers: d.peers, Log: d.log,
		NodeTargets: d.service.NodeTargets, DriverTargets: d.service.DriverTargets,
		OnManagerAdded: d.gate.interruptAll, OnCredentialVoided: d.gate.interruptUser, OnRetired: d.retire,
	})
	d.gate.check = d.admin.Check
	d.hadoop = d.newHadoopDoor()
	return d, nil
}

func (d *daemon) run(parent context.Context) (err error) {
	ctx, stop := context.WithCancelCause(parent)
	d.stop = stop
	defer stop(nil)
	// Opening the store first makes a second start on one folder say so, not "address in use".
	if err := d.replica.Open(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.replica.Close(), d.peers.Close()) }()
	defer d.audit.Close()
	if err := d.artifacts.Store.Tidy(); err != nil {
		return err
	}
	renewal := d.folder.identity.OwnRenewal(d.folder.dir, d.config.Host, d.config.CertificateLifetime)
	if err := renewal.RunIfDue(ctx); err != nil {
		d.log.Warn("cannot renew the certificate", "error", err)
	}
	vitals.Register(d.registry, d.folder.identity, d.folder.dir)
	listener, err := net.Listen("tcp", d.config.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	httpListener, err := net.Listen("tcp", d.config.HTTP)
	if err != nil {
		return err
	}
	defer httpListener.Close()
	serveHadoop, err := d.openHadoop(ctx)
	if err != nil {
		return err
	}
	if err := d.replica.Start(d.lead); err != nil {
		return err
	}
	defer context.AfterFunc(d.replica.Failed(), func() { stop(context.Cause(d.replica.Failed())) })()

	web, stopWeb, err := d.serveWeb(ctx, httpListener)
	if err != nil {
		return err
	}
	defer stopWeb()
	d.httpURL = httpd.URL(web.Address, d.config.Host)
	d.log.Info("resource manager started", "name", d.config.Name, "address", d.config.Address(), "http", d.httpURL)

	server := d.newServer()
	var workers sync.WaitGroup
	if d.folder.Standing == joining {
		workers.Go(func() {
			if err := d.askToBeAdded(ctx); err != nil {
				stop(err)
			}
		})
	}
	workers.Go(func() { stop(server.Serve(listener)) })
	workers.Go(func() { d.artifacts.Run(ctx) })
	workers.Go(func() { renewal.Run(ctx, d.log) })
	workers.Go(serveHadoop)
	<-ctx.Done()
	server.Stop()
	workers.Wait()
	if cause := context.Cause(ctx); parent.Err() == nil && !errors.Is(cause, ErrRemoved) {
		return cause
	}
	d.log.Info("resource manager stopped", "reason", context.Cause(ctx))
	return nil
}

func (d *daemon) newServer() *rpc.Guard {
	server := rpc.NewGuard(d.replica.Credentials(), d.gate.identify, slices.Concat(d.gate.options(), d.audit.Options())...)
	d.admin.Register(server)
	d.artifacts.Register(server, d.cluster.AttemptIsCurrent)
	d.service.Register(server)
	d.gate.learn(server)
	return server
}

func (d *daemon) ready() error {
	leader, known := d.replica.Leader()
	switch {
	case !slices.ContainsFunc(d.replica.Voters(), func(m replica.Member) bool { return m.Name == d.config.Name }):
		return errors.New("this manager has no vote yet")
	case !known:
		return errors.New("there is no leader")
	case leader.Name == d.config.Name && d.gate.leading() == nil:
		return errors.New("this manager is taking the lead")
	}
	return nil
}

func (d *daemon) askToBeAdded(ctx context.Context) error {
	c, err := d.folder.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := api.NewClusterClient(c.Leader()).AddManager(ctx, &api.AddManagerRequest{Address: d.config.Address()}); err != nil {
		return fmt.Errorf("joining the cluster: %w", err)
	}
	d.standing.Lock()
	defer d.standing.Unlock()
	if d.folder.Standing != joining {
		return nil
	}
	return d.folder.setStanding(member)
}

func (d *daemon) retire() error {
	defer d.stop(ErrRemoved)
	d.standing.Lock()
	defer d.standing.Unlock()
	return d.folder.setStanding(removed)
}

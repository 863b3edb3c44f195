// Package standalone is the cluster manager for standalone://h1:p,h2:p and local-cluster.
// The driver hands Bobbin's resource manager a template and a count, and the resource
// manager starts and replaces the executors itself, spread over the nodes.
package standalone

import (
	"context"
	"strings"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/clustermanager/internal/rmapp"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func init() { cm.Register("standalone", Manager{}) }

// Manager implements [cm.Manager] for standalone:// URLs.
type Manager struct{ backend.BaseManager }

// Forms shows the URLs that the manager claims.
func (Manager) Forms() []string { return []string{"standalone://h1:p,h2:p"} }

// CanCreate reports whether the URL is a standalone one.
func (Manager) CanCreate(url string) bool { return strings.HasPrefix(url, "standalone://") }

// CreateSchedulerBackend returns a [Backend].
func (Manager) CreateSchedulerBackend(driver cm.Driver, scheduler cm.TaskScheduler) (cm.SchedulerBackend, error) {
	addresses, err := rmapp.ParseAddresses(driver.Config().Master)
	if err != nil {
		return nil, err
	}
	return newBackend(driver, scheduler, addresses), nil
}

// Submit starts the driver in a container.
func (Manager) Submit(ctx context.Context, config *cm.Config) (cm.Application, error) {
	addresses, err := rmapp.ParseAddresses(config.Master)
	if err != nil {
		return nil, err
	}
	return rmapp.Submit(ctx, config, addresses)
}

// Backend is the application master in both modes. In client mode it is an unmanaged
// one, whose application ends when it goes away.
type Backend struct {
	rmapp.Master
	cluster client.Options
	// attempt holds an unmanaged master's credential.
	attempt  *client.Client
	template *api.ContainerTemplate
}

func newBackend(driver cm.Driver, scheduler cm.TaskScheduler, addresses []string) *Backend {
	b := &Backend{cluster: client.Options{Profile: driver.Config().Profile, Addresses: addresses}}
	b.Master = rmapp.Master{Driver: driver, Endpoint: backend.NewEndpoint(driver, scheduler, b)}
	return b
}

// Start registers with the resource manager and asks for the first executors.
func (b *Backend) Start(ctx context.Context) (attempt cm.Attempt, err error) {
	if config := b.Driver.Config(); config.DeployMode == cm.ClientMode {
		attempt, err = b.submit(ctx)
	} else if b.Link, err = rmapp.Inherit(config); err == nil {
		attempt, err = b.Register(ctx, b.Link.Client)
	}
	if err != nil {
		return attempt, err
	}
	if b.template, err = b.OpenPort(); err != nil {
		return attempt, err
	}
	go b.Serve(b.Hear)
	b.Begin()
	return attempt, nil
}

func (b *Backend) submit(ctx context.Context) (attempt cm.Attempt, err error) {
	if b.Link, err = rmapp.Dial(ctx, b.Driver.Config(), b.cluster); err != nil {
		return attempt, err
	}
	accepted, err := b.Link.Submit(ctx, b.Link.Spec())
	if err != nil {
		return attempt, err
	}
	b.Driver.Logger().Info("submitted " + accepted.ApplicationId)
	b.Link.Watch(ctx, accepted.ApplicationId, b.Driver, b.Endpoint)
	b.attempt = b.Link.WithToken(accepted.AttemptCredential)
	return b.Register(ctx, b.attempt)
}

// Want implements [backend.Provider].
func (b *Backend) Want(count int, excludedNodes []string) {
	b.Session.Exclude(excludedNodes)
	b.Session.SetExecutors(&api.Executors{Template: b.template, Count: int32(count)})
	b.template = nil // The resource manager keeps it.
}

// Kill implements [backend.Provider].
func (b *Backend) Kill(id cm.ExecutorID) { b.Session.Release(string(id)) }

// Stop ends the application.
func (b *Backend) Stop(ctx context.Context, outcome cm.Outcome) error {
	if b.attempt != nil {
		defer b.attempt.Close()
	}
	return b.Master.Stop(ctx, outcome)
}

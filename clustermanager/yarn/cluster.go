package yarn

import (
	"context"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/clustermanager/internal/rmapp"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// ClusterBackend runs in the application master's container, beside the driver.
type ClusterBackend struct {
	rmapp.Master
	*allocator
	scheduler ClusterScheduler
}

func newClusterBackend(driver cm.Driver, scheduler ClusterScheduler) *ClusterBackend {
	b := &ClusterBackend{scheduler: scheduler}
	b.Master = rmapp.Master{Driver: driver, Endpoint: backend.NewEndpoint(driver, scheduler, b)}
	return b
}

// Start registers with the resource manager and asks for the first executors.
func (b *ClusterBackend) Start(ctx context.Context) (attempt cm.Attempt, err error) {
	link, err := rmapp.Inherit(b.Driver.Config())
	if err != nil {
		return attempt, err
	}
	b.Link = link
	if attempt, err = b.Register(ctx, link.Client); err != nil {
		return attempt, err
	}
	template, err := b.OpenPort()
	if err != nil {
		return attempt, err
	}
	if b.allocator, err = newAllocator(link.Client, b.Session, template, b.Hear); err != nil {
		return attempt, err
	}
	go b.scheduler.learnRacks(ctx, link.Client)
	go func() {
		defer b.nodes.Close()
		b.Serve(func(news *api.AllocateResponse) { b.hear(ctx, news) })
	}()
	b.Begin()
	return attempt, nil
}

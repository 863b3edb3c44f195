package yarn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/clustermanager/internal/rmapp"
	"github.com/bobbin-cluster/bobbin/clustermanager/yarn/internal/launcher"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	// launcherMemory comes with no core: the launcher waits, and executors can use the core.
	launcherMemory = 64 << 20
	// launcherWait is how long a driver that is done waits for a launcher to record the outcome.
	launcherWait = 3 * time.Second
	wishLimit    = 1 << 16
)

// ClientBackend runs in the submitter's process, and reaches containers through the launcher.
type ClientBackend struct {
	*backend.Endpoint
	driver    cm.Driver
	scheduler *Scheduler
	addresses []string

	link *rmapp.Link
	id   string
	// ended is closed when the application has ended, and attached when a launcher has called.
	ended        <-chan struct{}
	attached     chan struct{}
	markAttached func()
	stopWatching context.CancelFunc

	mu     sync.Mutex
	outbox *rpc.Outbox[*launcher.Wish]
	// standing holds what the launcher of a new attempt must be told.
	standing struct{ template, want, checkpoint, finish *launcher.Wish }
}

func newClientBackend(driver cm.Driver, scheduler *Scheduler, addresses []string) *ClientBackend {
	b := &ClientBackend{driver: driver, scheduler: scheduler, addresses: addresses, attached: make(chan struct{})}
	b.markAttached = sync.OnceFunc(func() { close(b.attached) })
	b.Endpoint = backend.NewEndpoint(driver, scheduler, b)
	return b
}

// Start submits the application, whose master is the launcher.
func (b *ClientBackend) Start(ctx context.Context) (attempt cm.Attempt, err error) {
	config := b.driver.Config()
	if b.link, err = rmapp.Dial(ctx, config, client.Options{Profile: config.Profile, Addresses: b.addresses}); err != nil {
		return attempt, err
	}
	host, err := b.link.DriverHost()
	if err != nil {
		return attempt, err
	}
	contact, err := b.Listen(host, func(server grpc.ServiceRegistrar) { launcher.RegisterLaunchersServer(server, launchers{backend: b}) })
	if err != nil {
		return attempt, err
	}
	b.wish(&b.standing.template, &launcher.Wish{Wish: &launcher.Wish_Template{Template: b.link.ExecutorTemplate(b.Endpoint, contact)}})

	encoded, _ := json.Marshal(contact) //nolint:errchkjson // Strings always encode.
	spec := b.link.Spec()
	spec.Master = b.link.Template(&api.Resources{MemoryBytes: launcherMemory}, map[string]string{cm.EnvRole: launcherRole, envDriver: string(encoded)})
	spec.Master.Launch.Files = spec.Master.Launch.Files[:1]
	accepted, err := b.link.Submit(ctx, spec)
	if err != nil {
		return attempt, err
	}
	b.id = accepted.ApplicationId
	b.driver.Logger().Info("submitted " + b.id)
	var watching context.Context
	watching, b.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	b.ended = b.link.Watch(watching, b.id, b.driver, b.Endpoint)
	go b.scheduler.learnRacks(ctx, b.link.Client)
	b.Begin()
	// The launcher may have further attempts, but the driver has just this one.
	return cm.Attempt{ApplicationID: b.id, Number: 1, Keeper: b}, nil
}

// wish tells the launcher, if there is one now, and keeps the wish for the next if asked to.
func (b *ClientBackend) wish(keep **launcher.Wish, wish *launcher.Wish) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if keep != nil {
		*keep = wish
	}
	if b.outbox != nil {
		b.outbox.Put(wish)
	}
}

// Want implements [backend.Provider].
func (b *ClientBackend) Want(count int, excludedNodes []string) {
	b.wish(&b.standing.want, &launcher.Wish{Wish: &launcher.Wish_Want{Want: &launcher.Want{Count: int32(count), ExcludedNodes: excludedNodes}}})
}

// Kill implements [backend.Provider].
func (b *ClientBackend) Kill(id cm.ExecutorID) {
	b.wish(nil, &launcher.Wish{Wish: &launcher.Wish_Kill{Kill: string(id)}})
}

// ReportProgress shows progress to whoever watches the application.
func (b *ClientBackend) ReportProgress(progress cm.Progress) {
	b.wish(nil, &launcher.Wish{Wish: &launcher.Wish_Progress{Progress: rmapp.EncodeProgress(progress)}})
}

// Checkpoint implements [cm.Keeper]. No other driver can have stored one.
func (b *ClientBackend) Checkpoint(context.Context) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.standing.checkpoint.GetCheckpoint(), nil
}

// SetCheckpoint implements [cm.Keeper]. It does not wait: only a retry reads the checkpoint,
// and the launcher stores it before it ends the application.
func (b *ClientBackend) SetCheckpoint(_ context.Context, data []byte) error {
	b.wish(&b.standing.checkpoint, &launcher.Wish{Wish: &launcher.Wish_Checkpoint{Checkpoint: slices.Clone(data)}})
	return nil
}

// ConfirmAttempt fails if the application has ended.
func (b *ClientBackend) ConfirmAttempt(ctx context.Context) error {
	app, err := b.link.Status(ctx, b.id)
	if err == nil && app.FinalStatus != api.FinalStatus_FINAL_STATUS_UNDEFINED {
		return fmt.Errorf("%s has ended: %s", b.id, app.Diagnostics)
	}
	return err
}

// Stop has the launcher record the outcome, and waits until it has. An application
// whose launcher never got to run is killed.
func (b *ClientBackend) Stop(ctx context.Context, outcome cm.Outcome) error {
	b.Dismiss(ctx)
	defer b.Close()
	if b.link != nil {
		defer b.link.Close()
	}
	if b.id == "" {
		return nil
	}
	defer b.stopWatching()
	defer b.dropLauncher()
	b.wish(&b.standing.finish, &launcher.Wish{Wish: &launcher.Wish_Finish{Finish: b.link.FinishRequest(ctx, b.driver, outcome)}})
	wait := launcherWait
	select {
	case <-b.attached: // It has the last checkpoint and the event log to record, even after a kill.
	default:
		if outcome.Killed {
			wait = 0
		}
	}
	select {
	case <-b.attached:
	case <-b.ended:
	case <-time.After(wait):
		_, err := b.link.Kill(ctx, b.id)
		return err
	}
	select {
	case <-b.ended:
		return nil
	case <-ctx.Done():
		return errors.New("the cluster did not record the application's end in time")
	}
}

func (b *ClientBackend) dropLauncher() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outbox != nil {
		b.outbox.Close()
	}
}

type launchers struct {
	launcher.UnimplementedLaunchersServer
	backend *ClientBackend
}

// Attach serves one attempt's launcher, which takes the place of any earlier one.
func (l launchers) Attach(stream grpc.BidiStreamingServer[api.AllocateResponse, launcher.Wish]) error {
	b := l.backend
	outbox := rpc.NewOutbox[*launcher.Wish](wishLimit)
	b.dropLauncher()
	b.mu.Lock()
	b.outbox = outbox
	for _, wish := range []*launcher.Wish{b.standing.template, b.standing.want, b.standing.checkpoint, b.standing.finish} {
		if wish != nil {
			outbox.Put(wish)
		}
	}
	b.mu.Unlock()
	b.markAttached()

	go func() {
		for news, err := stream.Recv(); err == nil; news, err = stream.Recv() {
			rmapp.Relay(news, b.driver, b.Endpoint)
		}
		// An attempt's containers end with its master, and nobody is left to say so.
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.outbox == outbox {
			b.AllExited(cm.Loss{Reason: "its application master has ended", Blameless: true})
		}
	}()
	return outbox.Run(stream.Context(), func(wishes []*launcher.Wish) error { return sendEach(stream.Send, wishes) })
}

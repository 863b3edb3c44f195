package yarn

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/clustermanager/yarn/internal/launcher"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	launcherRole = "yarn-launcher"
	// envDriver holds the driver's backend.Contact.
	envDriver = "BOBBIN_DRIVER"
)

// runLauncher is the application master of a client-mode driver.
func runLauncher(ctx context.Context) error {
	var driver backend.Contact
	if err := json.Unmarshal([]byte(os.Getenv(envDriver)), &driver); err != nil {
		return fmt.Errorf("reading $%s: %w", envDriver, err)
	}
	c, err := client.FromEnvironment()
	if err != nil {
		return err
	}
	defer c.Close()
	session, err := c.RegisterMaster(ctx, client.MasterOptions{})
	if err != nil {
		return err
	}
	defer session.Close()

	finish, err := serveDriver(ctx, driver, c, session)
	if ctx.Err() != nil {
		return context.Cause(ctx) // Whether there is another attempt is the resource manager's to say.
	} else if err != nil {
		finish = &api.FinishRequest{
			Status:      api.FinalStatus_FINAL_STATUS_FAILED,
			Diagnostics: fmt.Sprintf("the driver at %s is gone, or cannot be reached from the nodes (see --conf driver.host): %v", driver.Address, rpc.Plain(err)),
		}
	}
	return session.FinishWith(ctx, finish)
}

// serveDriver carries out the driver's wishes, and returns its last.
func serveDriver(ctx context.Context, driver backend.Contact, c *client.Client, session *client.MasterSession) (*api.FinishRequest, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := driver.Dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	stream, err := launcher.NewLaunchersClient(conn).Attach(ctx)
	if err != nil {
		return nil, err
	}
	first, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	outbox := rpc.NewOutbox[*api.AllocateResponse](wishLimit)
	a, err := newAllocator(c, session, first.GetTemplate(), func(news *api.AllocateResponse) { outbox.Put(news) })
	if err != nil {
		return nil, err
	}
	defer a.nodes.Close()
	go func() {
		// A failed send shows, with its cause, in the next receive.
		_ = outbox.Run(ctx, func(news []*api.AllocateResponse) error { return sendEach(stream.Send, news) })
	}()
	go func() {
		defer cancel()
		for news := range session.Events() {
			a.hear(ctx, news)
		}
	}()

	for {
		wish, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		switch wish := wish.Wish.(type) {
		case *launcher.Wish_Want:
			a.Want(int(wish.Want.Count), wish.Want.ExcludedNodes)
		case *launcher.Wish_Kill:
			a.Kill(cm.ExecutorID(wish.Kill))
		case *launcher.Wish_Progress:
			session.SetProgress(wish.Progress)
		case *launcher.Wish_Checkpoint:
			if err := session.SetCheckpoint(ctx, wish.Checkpoint); err != nil {
				fmt.Fprintln(os.Stderr, "a checkpoint was not stored:", rpc.Plain(err))
			}
		case *launcher.Wish_Finish:
			return wish.Finish, nil
		}
	}
}

func sendEach[T any](send func(T) error, messages []T) error {
	for _, message := range messages {
		if err := send(message); err != nil {
			return err
		}
	}
	return nil
}

package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// An application from its submit to its end. A real program gets its client from [client.Connect].
func Example() {
	ctx := context.Background()
	c, stop := startCluster()
	defer stop()

	submitted := must(c.Submit(ctx, &api.ApplicationSpec{Name: "nap", Master: &api.ContainerTemplate{
		Size: api.NewResources(1, 64<<20), Launch: &api.LaunchSpec{Argv: []string{"sleep", "60"}},
	}}))
	fmt.Println(must(c.Status(ctx, submitted.ApplicationId)).WaitingReason)

	must(c.Kill(ctx, submitted.ApplicationId))
	fmt.Println(must(c.Wait(ctx, submitted.ApplicationId)).Diagnostics)
	// Output:
	// its master needs 1 core, 64 MiB; the cluster has no nodes
	// killed by admin
}

// startCluster runs one manager, with no nodes, and returns its admin's client.
func startCluster() (admin *client.Client, stop func()) {
	dir, host := must(os.MkdirTemp("", "manager")), testcluster.Loopback()
	err := resourcemanager.Init(dir, resourcemanager.Place{Name: "only", Listen: host + ":21000", HTTP: host + ":0"}, func(access client.Config) error {
		admin = must(client.New(access))
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := resourcemanager.Run(ctx, resourcemanager.Config{Dir: dir, Log: slog.New(slog.DiscardHandler)}); err != nil {
			log.Fatal(err)
		}
	})
	for _, err := admin.Managers(ctx); err != nil; _, err = admin.Managers(ctx) {
		log.Print(err) // A slow machine may take longer to start it than one call waits.
	}
	return admin, func() {
		admin.Close()
		cancel()
		running.Wait()
		os.RemoveAll(dir)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

package resourcemanager_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// A new cluster of one manager, and its admin's first call.
func Example() {
	dir, _ := os.MkdirTemp("", "manager")
	defer os.RemoveAll(dir)
	host := testcluster.Loopback()
	var admin *client.Client
	err := resourcemanager.Init(dir, resourcemanager.Place{Name: "first", Listen: host + ":21000", HTTP: host + ":0"}, func(access client.Config) (err error) {
		admin, err = client.New(access)
		return err
	})
	if err != nil {
		panic(err)
	}
	defer admin.Close()

	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		for ctx.Err() == nil {
			if managers, err := admin.Managers(ctx); err == nil {
				fmt.Println(managers[0].GetName(), "leads:", managers[0].GetLeader())
				return
			}
		}
	}()
	fmt.Println(resourcemanager.Run(ctx, resourcemanager.Config{Dir: dir, Log: slog.New(slog.DiscardHandler)}))
	// Output:
	// first leads: true
	// <nil>
}

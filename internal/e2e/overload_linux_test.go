package e2e

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func TestOverloadIsRefusedAndAFloodStopsNobodyElse(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	if err := unix.Prlimit(c.Daemon("rm1").Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 768 << 20, Max: 768 << 20}, nil); err != nil {
		t.Fatal(err)
	}
	_, profile := c.AddUser("mallory")
	user, err := client.Connect(client.Options{Profile: profile})
	if err != nil {
		t.Fatal(err)
	}
	defer user.Close()
	ctx, stop := context.WithTimeout(t.Context(), testcluster.Patience)
	defer stop()
	refused := func(who *client.Client, spec *api.ApplicationSpec, code codes.Code, words string) {
		if _, err := who.Submit(ctx, spec); status.Code(err) != code || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %s with %q", err, code, words)
		}
	}

	refused(user, &api.ApplicationSpec{Record: make([]byte, 1<<20)}, codes.InvalidArgument, "the limit is 256 KiB")
	refused(user, &api.ApplicationSpec{Record: make([]byte, 65<<20)}, codes.ResourceExhausted, "larger than max")
	refused(user, &api.ApplicationSpec{Executors: &api.Executors{Count: 1 << 30}}, codes.InvalidArgument, "between 0 and 1048576")
	c.MustFail("more than 2000000 tasks", "run", "--array", "1-2000001", "--", "true")

	// Together these are more than the manager may hold.
	stranger, err := client.New(client.Config{Addresses: user.Addresses(), Authority: user.Authority(), Token: new(auth.Claims).Token(auth.NewKey())})
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	var callers sync.WaitGroup
	large := &api.ApplicationSpec{Record: make([]byte, 30<<20)}
	for range 32 {
		callers.Go(func() { refused(stranger, large, codes.Unauthenticated, "the credential was refused") })
	}
	callers.Wait()

	var calls atomic.Int64
	for range 1000 {
		callers.Go(func() {
			for ; ctx.Err() == nil; calls.Add(1) {
				if _, err := user.List(ctx, nil); err != nil && ctx.Err() == nil && status.Code(err) != codes.ResourceExhausted {
					t.Error(err)
					return
				}
			}
		})
	}
	testcluster.Eventually(t, "the flood", func() bool { return calls.Load() > 2000 })
	output := c.MustRun("run", "--deploy-mode", "cluster", "--", "echo", "through")
	stop()
	callers.Wait()
	if log := c.Log("rm1"); output != "through\n" || strings.Contains(log, "node lost") || strings.Count(log, "node joined") != 1 {
		t.Errorf("amid the flood, a job printed %q", output)
	}
}

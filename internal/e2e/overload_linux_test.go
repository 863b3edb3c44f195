package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// capped is a cluster whose daemons die if they take more than 1.5 GiB, and a user who passes its limits.
// The cap counts all that was ever mapped, so it must allow for garbage that a starved collector has yet to free.
type capped struct {
	*testcluster.Cluster
	t     *testing.T
	ctx   context.Context // The cap on time.
	shell *testcluster.Shell
	user  *client.Client
	token string
}

func startCapped(t *testing.T) *capped {
	c := &capped{t: t, Cluster: testcluster.Start(t, testcluster.Options{Nodes: 1, ManagerArgs: []string{"--artifact-capacity", "256m"}})}
	for _, daemon := range c.Daemons() {
		// Only the soft limit, which the node's containers inherit.
		c.check(unix.Prlimit(daemon.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 1536 << 20, Max: unix.RLIM_INFINITY}, nil))
	}
	c.shell, c.token = c.newUser("mallory")
	c.user = c.as(c.token)
	ctx, stop := context.WithTimeout(t.Context(), testcluster.Patience)
	t.Cleanup(stop)
	c.ctx = ctx
	return c
}

func (c *capped) newUser(name string) (_ *testcluster.Shell, token string) {
	shell, path := c.AddUser(name)
	saved, err := profile.Load(path)
	c.check(err)
	return shell, saved.Token
}

func (c *capped) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *capped) as(token string) *client.Client {
	holder := c.Client().WithToken(token)
	c.t.Cleanup(func() { holder.Close() })
	return holder
}

// dial returns a connection that repeats no call.
func (c *capped) dial(address string, config *tls.Config, options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := rpc.Dial(address, config, options...)
	c.check(err)
	c.t.Cleanup(func() { conn.Close() })
	return conn
}

func (c *capped) dialManager(token string) *grpc.ClientConn {
	config, err := auth.ClientConfig(c.user.Authority(), auth.RoleManager)
	c.check(err)
	return c.dial(c.user.Addresses()[0], config, grpc.WithPerRPCCredentials(auth.Bearer(token)))
}

func (c *capped) refused(err error, code codes.Code, words string) {
	c.t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), words) {
		c.t.Errorf("got %v, want %s with %q", err, code, words)
	}
}

func (c *capped) master() *client.MasterSession {
	accepted, err := c.user.Submit(c.ctx, &api.ApplicationSpec{})
	c.check(err)
	session, err := c.as(accepted.AttemptCredential).RegisterMaster(c.ctx, client.MasterOptions{})
	c.check(err)
	c.t.Cleanup(session.Close)
	return session
}

func (c *capped) news(session *client.MasterSession, wanted func(*api.AllocateResponse) bool) *api.AllocateResponse {
	for {
		select {
		case news, open := <-session.Events():
			if !open {
				c.t.Fatal(session.Err())
			} else if wanted(news) {
				return news
			}
		case <-c.ctx.Done():
			c.t.Fatal("the master has heard nothing")
		}
	}
}

func (c *capped) stillServes() {
	c.t.Helper()
	output := c.MustRun("run", "--deploy-mode", "cluster", "--", "echo", "through")
	if log := c.Log("rm1"); output != "through\n" || strings.Contains(log, "node lost") || strings.Count(log, "node joined") != 1 {
		c.t.Errorf("another user's job printed %q", output)
	}
}

func TestOverloadPastEachLimitIsRefusedByName(t *testing.T) {
	c := startCapped(t)
	submit := func(spec *api.ApplicationSpec) error {
		_, err := c.user.Submit(c.ctx, spec)
		return err
	}
	c.refused(submit(&api.ApplicationSpec{Record: make([]byte, 1<<20)}), codes.InvalidArgument, "the limit is 256 KiB")
	c.refused(submit(&api.ApplicationSpec{Record: make([]byte, rpc.MaxRequestBytes)}), codes.ResourceExhausted, "larger than max")
	c.refused(submit(&api.ApplicationSpec{Tags: make([]string, 4<<20)}), codes.ResourceExhausted, "more than 64 MiB of memory")
	c.refused(submit(&api.ApplicationSpec{Executors: &api.Executors{Count: 1 << 30}}), codes.InvalidArgument, "between 0 and 1048576")
	c.shell.MustFail("more than 2000000 tasks", "run", "--array", "1-2000001", "--", "true")

	sparse := c.WriteFile("sparse", "")
	c.check(os.Truncate(sparse, 1<<40)) // Hashing it would outlast the test.
	c.shell.MustFail("an artifact may be at most 8 GiB", "run", "--files", sparse, "--", "true")
	for size, words := range map[int64]string{api.MaxArtifactBytes + 1: "at most 8 GiB", 257 << 20: "--artifact-capacity of 256 MiB"} {
		upload, err := api.NewArtifactsClient(c.dialManager(c.token)).Upload(c.ctx)
		c.check(err)
		c.check(upload.Send(&api.UploadRequest{Sha256: strings.Repeat("0", 64), SizeBytes: size}))
		if _, err := upload.CloseAndRecv(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("an upload of %d bytes: got %v, want %q", size, err, words)
		}
	}

	session := c.master()
	c.refused(session.SetCheckpoint(c.ctx, make([]byte, api.MaxCheckpointBytes+1)), codes.InvalidArgument, "the limit is 256 KiB")
	wantRefusal := func(words string, asks ...*api.Ask) {
		session.Ask(asks...)
		refusals := c.news(session, func(news *api.AllocateResponse) bool { return len(news.Refusals) > 0 }).Refusals
		if len(refusals) != 1 || !strings.Contains(refusals[0].Reason, words) {
			t.Errorf("got %v, want one refusal with %q", refusals, words)
		}
	}
	wantRefusal("1048576", &api.Ask{Id: 1, Total: 1<<20 + 1, Size: api.NewResources(4, 1<<20)})
	var asks []*api.Ask
	for id := range uint32(1025) {
		asks = append(asks, &api.Ask{Id: 2 + id, Total: 2, Size: api.NewResources(4, 1<<20)})
	}
	wantRefusal("1024 asks open at once", asks...)
	c.check(session.Finish(c.ctx, api.FinalStatus_FINAL_STATUS_KILLED, 0, ""))

	c.fillWithApplications(100)
	c.stillServes()
}

// fillWithApplications takes a user's nine tenths of the places, with applications that wait.
func (c *capped) fillWithApplications(places int64) {
	c.MustRun("queue", "apply", c.WriteFile("queues.yaml", fmt.Sprint("queues: {default: {}, crowded: {max-running: 1}}\nmax-applications: ", places)))
	spec := &api.ApplicationSpec{
		Queue:  "crowded",
		Master: &api.ContainerTemplate{Size: api.NewResources(1, 64<<20), Launch: &api.LaunchSpec{Argv: []string{"sleep", "600"}}},
	}
	var accepted atomic.Int64
	together(32, func() {
		_, err := c.user.Submit(c.ctx, spec)
		for ; err == nil; _, err = c.user.Submit(c.ctx, spec) {
			accepted.Add(1)
		}
		c.refused(err, codes.ResourceExhausted, "places are for users with fewer")
	})
	if accepted.Load() != places/10*9 {
		c.t.Errorf("%d applications were accepted", accepted.Load())
	}
}

func together(n int, f func()) {
	var all sync.WaitGroup
	for range n {
		all.Go(f)
	}
	all.Wait()
}

// rawCodec sends one encoded message on any number of calls, so that the test does not hold a copy for each.
type rawCodec struct{ encoded []byte }

func (r rawCodec) Marshal(any) ([]byte, error) { return r.encoded, nil }
func (rawCodec) Unmarshal([]byte, any) error   { return nil }
func (rawCodec) Name() string                  { return "proto" }

// swamp sends a message on 128 calls at once, over 16 connections, and wants some refused in these words.
func (c *capped) swamp(ctx context.Context, dial func() *grpc.ClientConn, method string, message proto.Message, words string) {
	c.t.Helper()
	encoded, err := proto.Marshal(message)
	c.check(err)
	var conns [16]*grpc.ClientConn
	for i := range conns {
		conns[i] = dial()
	}
	var calls, refusals atomic.Int64
	together(128, func() {
		err := conns[calls.Add(1)%16].Invoke(ctx, method, message, new(emptypb.Empty), grpc.ForceCodec(rawCodec{encoded}))
		if err != nil && strings.Contains(err.Error(), words) {
			refusals.Add(1)
		}
	})
	if refusals.Load() == 0 {
		c.t.Errorf("no call of %s was refused with %q", method, words)
	}
}

// Each swamping is more than its daemon may hold.
func TestOverloadByLargeMessagesExhaustsNoDaemon(t *testing.T) {
	c := startCapped(t)
	ballast := make([]byte, 15<<20)
	for token, words := range map[string]string{
		new(auth.Claims).Token(auth.NewKey()): "the credential was refused",
		c.token:                               "64 MiB of memory at once",
	} {
		dial := func() *grpc.ClientConn { return c.dialManager(token) }
		c.swamp(c.ctx, dial, api.Applications_Submit_FullMethodName, &api.SubmitRequest{Spec: &api.ApplicationSpec{Record: ballast}}, words)
		c.swamp(c.ctx, dial, api.Applications_WatchApplication_FullMethodName, &api.ApplicationRequest{ApplicationId: string(ballast)}, words)
	}
	users := 0
	c.swamp(c.ctx, func() *grpc.ClientConn {
		users++
		_, token := c.newUser(fmt.Sprint("user", users))
		return c.dialManager(token)
	}, api.Applications_Submit_FullMethodName, &api.SubmitRequest{Spec: &api.ApplicationSpec{Record: ballast}}, "the limit of 256 MiB")

	session := c.master()
	session.Ask(&api.Ask{Id: 1, Total: 1, Size: api.NewResources(1, 1<<20)})
	grant := c.news(session, func(news *api.AllocateResponse) bool { return len(news.Grants) > 0 }).Grants[0]
	config, err := c.user.NodeTLS()
	c.check(err)
	dial := func() *grpc.ClientConn { return c.dial(grant.RpcAddress, config) }
	start, holder := api.NodeManager_StartContainers_FullMethodName, api.WithNodeToken(c.ctx, grant.Token)
	large := &api.StartContainersRequest{Starts: []*api.ContainerStart{{Token: string(ballast)}}}
	c.swamp(c.ctx, dial, start, large, "not valid on this node")
	c.swamp(holder, dial, start, large, "64 MiB of memory at once")
	// Two bytes each as they travel, and a hundred once decoded.
	c.swamp(holder, dial, start, &api.StartContainersRequest{Starts: make([]*api.ContainerStart, 1<<19)}, "more than 64 MiB of memory")

	body := `{"application-name": "` + strings.Repeat("x", 3<<20)
	var refusals atomic.Int64
	url := c.Daemon("rm1").HTTP + "/ws/v1/cluster/apps"
	together(60, func() {
		request, _ := http.NewRequestWithContext(c.ctx, http.MethodPost, url, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+c.token)
		if response, err := http.DefaultClient.Do(request); err != nil || response.Body.Close() == nil && response.StatusCode == http.StatusServiceUnavailable {
			refusals.Add(1) // The server may hang up while the body is still being sent.
		}
	})
	if refusals.Load() == 0 {
		t.Error("no request over HTTP was refused")
	}
	c.stillServes()
}

func TestOverloadByAFloodOfCallsStopsNobodyElse(t *testing.T) {
	c := startCapped(t)
	flood, stop := context.WithCancel(c.ctx)
	var calls atomic.Int64
	var flooding sync.WaitGroup
	defer flooding.Wait()
	defer stop()
	flooding.Go(func() {
		together(1000, func() {
			for ; flood.Err() == nil; calls.Add(1) {
				if _, err := c.user.List(flood, nil); err != nil && flood.Err() == nil {
					c.refused(err, codes.ResourceExhausted, "more than 2000 calls a second")
				}
			}
		})
	})
	testcluster.Eventually(t, "the flood", func() bool { return calls.Load() > 2000 })
	c.stillServes()
}

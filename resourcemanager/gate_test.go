package resourcemanager

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/join"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func rawUpload(t *testing.T, user *client.Client, messages []*api.UploadRequest) error {
	return user.Do(t.Context(), func(ctx context.Context, conn grpc.ClientConnInterface) error {
		stream, err := api.NewArtifactsClient(conn).Upload(ctx)
		if err != nil {
			return err
		}
		for _, message := range messages {
			_ = stream.Send(message) // The reply tells.
		}
		_, err = stream.CloseAndRecv()
		return err
	})
}

// managerMethods lists every method of the protocol but the nodes' own.
func managerMethods() (methods []string) {
	protoregistry.GlobalFiles.RangeFilesByPackage("bobbin.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				if service.Name() != "NodeManager" {
					methods = append(methods, "/"+string(service.FullName())+"/"+string(service.Methods().Get(j).Name()))
				}
			}
		}
		return true
	})
	return methods
}

func callEmpty(ctx context.Context, conn grpc.ClientConnInterface, method string) error {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	_, _ = stream.SendMsg(&emptypb.Empty{}), stream.CloseSend() // The reply tells.
	return stream.RecvMsg(&emptypb.Empty{})
}

func TestEveryCallNeedsACredentialOnLeaderAndFollower(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, Config{})
	config, err := auth.ClientConfig(c.access.Authority, auth.RoleManager)
	must(t, err)
	foreign := (&auth.Claims{Role: "admin", Name: "admin"}).Token(auth.NewKey())
	for _, m := range c.managers {
		for _, options := range [][]grpc.DialOption{nil, {grpc.WithPerRPCCredentials(auth.Bearer(foreign))}} {
			conn, err := rpc.Dial(m.Listen, config, options...)
			must(t, err)
			for _, method := range managerMethods() {
				wantCode(t, m.Name+method, callEmpty(t.Context(), conn, method), codes.Unauthenticated)
			}
			conn.Close()
		}
	}
}

func TestEachRoleIsKeptToItsCalls(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, Config{})
	token, err := c.admin.JoinToken(t.Context(), "node", time.Hour)
	must(t, err)
	_, node, err := join.Node(t.Context(), join.Options{Dir: t.TempDir(), Name: "n", Token: token.GetToken()})
	must(t, err)
	defer node.Close()
	user := c.addUser("alice")
	unmanaged, err := user.Submit(t.Context(), &api.ApplicationSpec{Name: "unmanaged"})
	must(t, err)
	monitor, err := c.admin.AddUser(t.Context(), &api.AddUserRequest{Name: "prometheus", Monitor: true})
	must(t, err)

	operating := func(method string) bool {
		return strings.Contains(method, ".Users/") || strings.Contains(method, ".Peer/") ||
			strings.Contains(method, ".Cluster/") && method != api.Cluster_ListManagers_FullMethodName && method != api.Cluster_Ping_FullMethodName
	}
	for name, test := range map[string]struct {
		caller    *client.Client
		forbidden func(method string) bool
	}{
		"admin":   {c.admin, func(method string) bool { return strings.Contains(method, ".Peer/") }},
		"user":    {user, operating},
		"attempt": {c.connect(unmanaged.GetAttemptCredential()), operating},
		"node": {node, func(method string) bool {
			return operating(method) && method != api.Cluster_RenewCertificate_FullMethodName || strings.HasSuffix(method, "/Submit")
		}},
		"monitor": {c.connect(monitor), func(method string) bool { return method != api.Cluster_ListTargets_FullMethodName }},
		"joiner":  {c.connect(token.GetToken()), func(method string) bool { return method != api.Cluster_Join_FullMethodName }},
	} {
		for _, method := range managerMethods() {
			if test.forbidden(method) {
				wantCode(t, name+method, test.caller.Do(t.Context(), func(ctx context.Context, conn grpc.ClientConnInterface) error {
					return callEmpty(ctx, conn, method)
				}), codes.PermissionDenied)
			}
		}
	}
}

func TestAnAttemptReachesArtifactsOnlyWhileItIsCurrent(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, Config{})
	submitted, err := c.admin.Submit(t.Context(), &api.ApplicationSpec{Name: "unmanaged"})
	must(t, err)
	attempt := c.connect(submitted.GetAttemptCredential())
	session, err := attempt.RegisterMaster(t.Context(), client.MasterOptions{})
	must(t, err)
	defer session.Close()
	hash := c.mustUpload(attempt, "events")
	wantContent(t, c.admin, hash, "events")
	_, err = c.admin.Kill(t.Context(), submitted.GetApplicationId())
	must(t, err)
	wantCode(t, "after the kill", attempt.Download(t.Context(), "", hash, io.Discard), codes.PermissionDenied)
}

func TestRevokingEndsOpenStreamsAndAttemptTokens(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, Config{})
	alice := c.addUser("alice")
	unmanaged, err := alice.Submit(t.Context(), &api.ApplicationSpec{Name: "unmanaged"})
	must(t, err)
	waiting, err := alice.Submit(t.Context(), waitingApplication())
	must(t, err)
	for _, err = range alice.Watch(t.Context(), waiting.GetApplicationId()) {
		if err == nil {
			_, err := c.admin.RevokeUser(t.Context(), "alice")
			must(t, err)
		}
	}
	if status.Code(err) != codes.Unauthenticated || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("the watch ended with %v", err)
	}
	if app, err := c.admin.Status(t.Context(), waiting.GetApplicationId()); err != nil || !app.GetState().Ended() {
		t.Errorf("her application could still start: %v, %v", app.GetState(), err)
	}
	_, err = c.upload(c.connect(unmanaged.GetAttemptCredential()), "x")
	wantCode(t, "her application", err, codes.Unauthenticated)

	again := c.addUser("alice")
	c.mustUpload(again, "x")
	_, err = c.upload(alice, "x")
	wantCode(t, "her old token", err, codes.Unauthenticated)
}

func TestARemovalThatWouldCostTheQuorumIsRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, Config{})
	c.managers[2].stop()
	if err := c.admin.RemoveManager(t.Context(), "m1"); err == nil || !strings.Contains(err.Error(), "no quorum (m2: ") {
		t.Fatal(err)
	}
	must(t, c.admin.RemoveManager(t.Context(), "m2"))
	c.lead(c.managers[0])
	must(t, c.admin.RemoveManager(t.Context(), "m0"))
	if members := c.members(); len(members) != 1 || members[0].GetName() != "m1" {
		t.Fatal(members)
	}
}

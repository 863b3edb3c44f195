package resourcemanager

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/fixture"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// The stored cluster has two eras of the same history: its snapshot holds the first, and its log the second.
// Its keys were made for it, and guard nothing.
var eras = []string{"snapshot", "log"}

const storedQueues = "queues:\n  etl: {guarantee: 60%}\n  default: {guarantee: 40%}\n"

// storedAccess is the credentials of the stored cluster, by user.
type storedAccess struct {
	Authority string
	Tokens    map[string]string
}

func TestVersion1OfAManagersFolderAndBackupOpenWhole(t *testing.T) {
	dir := fixture.Open(t, "cluster-v1", func(dir string) { makeStoredCluster(t, dir) })
	var access storedAccess
	text, err := os.ReadFile(filepath.Join(dir, "access.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &access))

	for name, open := range map[string]func(*testing.T, *testManager){
		"folder": func(t *testing.T, m *testManager) {
			// The test needs an address of its own, and recovery is what writes one into the log.
			m.Dir = filepath.Join(dir, "manager")
			f, err := openFolder(m.Dir)
			must(t, err)
			f.Place, err = m.complete()
			must(t, err)
			must(t, f.saveRecord())
			_, err = Recover(m.Dir)
			must(t, err)
		},
		"backup": func(t *testing.T, m *testManager) {
			_, err := Restore(filepath.Join(dir, "backup.tar"), m.Dir, m.Place)
			must(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := &testCluster{t: t, host: testcluster.Loopback(), access: client.Config{Authority: access.Authority}}
			m := c.newManager()
			open(t, m)
			c.start(m)
			c.admin = c.connect(access.Tokens[firstAdmin])
			c.awaitVoters(1)
			if queues, err := c.admin.ExportQueues(t.Context()); string(queues) != storedQueues {
				t.Errorf("the queues are %q, %v", queues, err)
			}
			for _, era := range eras {
				checkEra(t, c.connect(access.Tokens[era]), era)
			}
		})
	}
}

func checkEra(t *testing.T, user *client.Client, era string) {
	ctx := t.Context()
	apps, err := user.List(ctx, nil)
	must(t, err)
	var got []string
	for _, listed := range slices.Backward(apps) {
		app, err := user.StatusWithContainers(ctx, listed.Id)
		must(t, err)
		record, err := user.Record(ctx, app.Id)
		must(t, err)
		var files bytes.Buffer
		for _, hash := range []string{record.ManifestSha256, app.EventLogSha256} {
			if hash != "" {
				must(t, user.Download(ctx, era, hash, &files))
			}
		}
		line := fmt.Sprintf("%s in %s: %s %d %q, record %q, checkpoint %q, files %q", app.Name, app.Queue, app.State.Text(), app.ExitCode,
			app.Diagnostics, record.Record, record.Checkpoint, &files)
		for _, container := range app.Containers {
			line += fmt.Sprintf(", %s on %s (%s)", container.Size.Text(), container.NodeId, container.Exit.GetDiagnostics())
		}
		got = append(got, line)
	}
	size := api.NewResources(2, 1<<30).Text()
	want := strings.NewReplacer("ERA", era, "SIZE", size).Replace(`failed in etl: FAILED 3 "it broke", record "how", checkpoint "half way", files "ERA's manifestERA's events", SIZE on ERA (), SIZE on ERA (it ended)
killed in etl: KILLED 1 "killed by ERA", record "", checkpoint "", files ""
waits in default: ACCEPTED 0 "", record "", checkpoint "", files ""`)
	if text := strings.Join(got, "\n"); text != want {
		t.Errorf("the %s holds\n%s\nwant\n%s", era, text, want)
	}
	if node, err := user.NodeStatus(ctx, era); node.GetInfo().GetRack() != "r1" || node.GetAllocated().GetCores() != 2 {
		t.Errorf("the %s's node is %v, %v", era, node, err)
	}
}

func makeStoredCluster(t *testing.T, dir string) {
	c := startCluster(t, 1, Config{})
	m := c.managers[0]
	access := storedAccess{c.access.Authority, map[string]string{firstAdmin: c.access.Token}}
	for _, era := range eras {
		m.stop()
		_, err := Recover(m.Dir) // It folds the log so far into a snapshot.
		must(t, err)
		c.start(m)
		_, err = c.admin.ApplyQueues(t.Context(), &api.ApplyQueuesRequest{Text: []byte(storedQueues)})
		must(t, err)
		access.Tokens[era], err = c.admin.AddUser(t.Context(), &api.AddUserRequest{Name: era})
		must(t, err)
		c.liveEra(c.connect(access.Tokens[era]), era)
	}
	_, err := c.admin.Backup(t.Context(), filepath.Join(dir, "backup.tar"))
	must(t, err)
	m.stop()
	must(t, os.CopyFS(filepath.Join(dir, "manager"), os.DirFS(m.Dir)))
	text, _ := json.Marshal(access)
	must(t, os.WriteFile(filepath.Join(dir, "access.json"), text, 0o600))
}

// liveEra leaves a node, and an application in each of three states. One still holds a container.
func (c *testCluster) liveEra(user *client.Client, era string) {
	t := c.t
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	node := c.registerNode(ctx, era)
	submitted, err := user.Submit(ctx, &api.ApplicationSpec{Name: "failed", Queue: "etl", Record: []byte("how"), ManifestSha256: c.mustUpload(user, era+"'s manifest")})
	must(t, err)
	session, err := c.connect(submitted.AttemptCredential).RegisterMaster(ctx, client.MasterOptions{})
	must(t, err)
	defer session.Close()
	session.Ask(&api.Ask{Total: 2, Size: api.NewResources(2, 1<<30)})
	ended := (<-session.Events()).Grants[0].ContainerId
	must(t, node.Send(&api.NodeReport{Containers: []*api.ContainerStatus{{ContainerId: ended, Exit: &api.Exit{Code: 1, Diagnostics: "it ended"}}}}))
	<-session.Events()
	must(t, session.SetCheckpoint(ctx, []byte("half way")))
	must(t, session.FinishWith(ctx, &api.FinishRequest{
		Status: api.FinalStatus_FINAL_STATUS_FAILED, ExitCode: 3, Diagnostics: "it broke", EventLogSha256: c.mustUpload(user, era+"'s events"),
	}))
	submitted, err = user.Submit(ctx, &api.ApplicationSpec{Name: "killed", Queue: "etl"})
	must(t, err)
	_, err = user.Kill(ctx, submitted.ApplicationId)
	must(t, err)
	_, err = c.admin.DrainNode(ctx, &api.DrainNodeRequest{NodeId: era})
	must(t, err)
	waits := waitingApplication(c.mustUpload(user, era+"'s program"))
	waits.Queue, waits.MasterLabels = "default", []string{era}
	_, err = user.Submit(ctx, waits)
	must(t, err)
}

// registerNode opens the stream of a node that does nothing by itself.
func (c *testCluster) registerNode(ctx context.Context, name string) (stream grpc.BidiStreamingClient[api.NodeReport, api.NodeOrders]) {
	f, err := openFolder(c.managers[0].Dir)
	must(c.t, err)
	identity, err := f.identity.Authority.NewIdentity(auth.Principal{Role: auth.RoleNode, Name: name}, c.host)
	must(c.t, err)
	node, err := client.New(client.Config{Addresses: []string{c.managers[0].Listen}, TLS: identity.ClientConfig(auth.RoleManager)})
	must(c.t, err)
	c.t.Cleanup(func() { node.Close() })
	must(c.t, node.Do(ctx, func(_ context.Context, conn grpc.ClientConnInterface) (err error) {
		if stream, err = api.NewNodeTrackerClient(conn).Track(ctx); err == nil {
			_ = stream.Send(&api.NodeReport{Registration: &api.NodeInfo{Id: name, Rack: "r1", Labels: []string{name}, Capacity: api.NewResources(4, 8<<30)}})
			_, err = stream.Recv()
		}
		return err
	}))
	return stream
}

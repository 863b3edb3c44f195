package resourcemanager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// testCluster runs managers in this process, over real connections and disks.
type testCluster struct {
	t        *testing.T
	template Config
	host     string
	access   client.Config
	admin    *client.Client
	managers []*testManager
}

type testManager struct {
	Config
	stop func()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(t *testing.T, managers int, template Config) *testCluster {
	t.Helper()
	c := &testCluster{t: t, template: template, host: testcluster.Loopback()}
	first := c.newManager()
	must(t, Init(first.Dir, first.Place, func(access client.Config) error {
		c.access = access
		return nil
	}))
	c.admin = c.connect(c.access.Token)
	c.start(first)
	for range managers - 1 {
		c.start(c.invite())
	}
	c.awaitVoters(managers)
	return c
}

func (c *testCluster) newManager() *testManager {
	m := &testManager{Config: c.template}
	m.Dir, m.Log = c.t.TempDir(), slog.New(slog.DiscardHandler)
	m.Place = Place{Name: fmt.Sprint("m", len(c.managers)), Listen: fmt.Sprint(c.host, ":", 21000+len(c.managers)), HTTP: c.host + ":0"}
	c.managers = append(c.managers, m)
	return m
}

// invite returns a manager that will join when it starts.
func (c *testCluster) invite() *testManager {
	m := c.newManager()
	token, err := c.admin.JoinToken(c.t.Context(), "manager", time.Hour)
	must(c.t, err)
	m.Join = token.GetToken()
	return m
}

func (c *testCluster) start(m *testManager) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- Run(ctx, m.Config) }()
	m.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil && !errors.Is(err, context.Canceled) {
			c.t.Errorf("%s: %v", m.Name, err)
		}
	})
	c.t.Cleanup(m.stop)
}

func (c *testCluster) connect(token string) *client.Client {
	config := c.access
	config.Token = token
	for _, m := range c.managers {
		config.Addresses = append(config.Addresses, m.Listen)
	}
	connection, err := client.New(config)
	must(c.t, err)
	c.t.Cleanup(func() { connection.Close() })
	return connection
}

func (c *testCluster) addUser(name string) *client.Client {
	token, err := c.admin.AddUser(c.t.Context(), &api.AddUserRequest{Name: name})
	must(c.t, err)
	return c.connect(token)
}

func (c *testCluster) members() []*api.Manager {
	members, _ := c.admin.Managers(c.t.Context()) // Callers ask again.
	return members
}

func (c *testCluster) awaitVoters(count int) {
	c.t.Helper()
	testcluster.Eventually(c.t, fmt.Sprint(count, " voters"), func() bool {
		return len(slices.DeleteFunc(c.members(), func(m *api.Manager) bool { return !m.GetVoter() })) == count
	})
}

// lead makes a manager the leader, so that a test knows which it is.
func (c *testCluster) lead(m *testManager) {
	c.t.Helper()
	testcluster.Eventually(c.t, m.Name+" to lead", func() bool {
		_, err := c.admin.TransferLeadership(c.t.Context(), m.Name)
		return err == nil
	})
}

func (c *testCluster) upload(user *client.Client, content string) (string, error) {
	path := filepath.Join(c.t.TempDir(), "file")
	must(c.t, os.WriteFile(path, []byte(content), 0o600))
	artifact, err := user.Upload(c.t.Context(), path)
	return artifact.Hash, err
}

func (c *testCluster) mustUpload(user *client.Client, content string) string {
	c.t.Helper()
	hash, err := c.upload(user, content)
	must(c.t, err)
	return hash
}

func (m *testManager) artifactPath(hash string) string {
	return filepath.Join(m.Dir, artifactsFolder, hash)
}

func (m *testManager) has(hash string) bool {
	info, err := os.Stat(m.artifactPath(hash))
	return err == nil && info.Mode().IsRegular()
}

// breakArtifactDisk makes every write of an artifact fail, until repair is called.
func (m *testManager) breakArtifactDisk(t *testing.T) (repair func()) {
	dir := filepath.Join(m.Dir, artifactsFolder)
	must(t, os.Rename(dir, dir+".away"))
	return func() { must(t, os.Rename(dir+".away", dir)) }
}

// waitingApplication never starts on a cluster with no nodes.
func waitingApplication(hashes ...string) *api.ApplicationSpec {
	launch := &api.LaunchSpec{Argv: []string{"./program"}}
	for i, hash := range hashes {
		launch.Files = append(launch.Files, &api.LocalFile{Name: fmt.Sprint("file", i), Sha256: hash})
	}
	return &api.ApplicationSpec{Name: "waits", Master: &api.ContainerTemplate{Size: &api.Resources{Cores: 1, MemoryBytes: 512 << 20}, Launch: launch}}
}

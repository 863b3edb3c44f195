package testcluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// Options describes a cluster. The default is one manager, and two nodes of 4 cores and 8 GiB.
type Options = devcluster.Options

// NoNodes is the Options.Nodes of a cluster with none.
const NoNodes = devcluster.NoNodes

// Cluster is a running cluster, whose daemons are named rm1, rm2, ... and node1, node2, ...
// Its Shell is the admin's.
type Cluster struct {
	*Shell
	Dev *devcluster.Cluster
}

// Start returns a cluster that is stopped and deleted when the test ends. If the test
// fails, the daemons' logs are shown.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	shell := NewShell(t)
	options.Dir, options.Binary, options.Attached = filepath.Join(shell.Dir, ".cluster"), Bobbin(t), true
	options.Managers, options.NodeCores = cmp.Or(options.Managers, 1), cmp.Or(options.NodeCores, 4)
	options.Host = cmp.Or(options.Host, Loopback())
	dev, err := devcluster.Up(t.Context(), options)
	if dev == nil {
		t.Fatal(err)
	}
	c := &Cluster{shell.WithProfile(dev.Profile()), dev}
	t.Cleanup(c.cleanUp)
	c.must(err)
	return c
}

// Loopback returns a random loopback address, so that tests do not compete for ports.
func Loopback() string { return fmt.Sprintf("127.%d.%d.%d", 1+rand.N(250), rand.N(256), 1+rand.N(250)) }

func (c *Cluster) cleanUp() {
	if err := c.Dev.Down(context.Background()); err != nil {
		c.t.Error(err)
	}
	for _, d := range c.Daemons() {
		log := c.Log(d.Name)
		if strings.Contains(log, "\ngoroutine ") {
			c.t.Errorf("%s crashed", d.Name)
		}
		if c.t.Failed() {
			c.t.Logf("the end of %s's log:\n%s", d.Name, log[max(0, len(log)-6000):])
		}
	}
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// In returns a view of the cluster whose failures are those of a subtest.
func (c *Cluster) In(t testing.TB) *Cluster { return &Cluster{c.Shell.In(t), c.Dev} }

// Profile is the path of the admin's profile.
func (c *Cluster) Profile() string { return c.Dev.Profile() }

// Client returns a connection as the admin.
func (c *Cluster) Client() *client.Client {
	c.t.Helper()
	connection, err := client.Connect(client.Options{Profile: c.Profile()})
	c.must(err)
	c.t.Cleanup(func() { connection.Close() })
	return connection
}

// AddUser returns the shell of a new user, and the path of their profile. The flags are
// those of `bobbin user add`.
func (c *Cluster) AddUser(name string, flags ...string) (shell *Shell, profile string) {
	c.t.Helper()
	profile = c.WriteFile(".profiles/"+name+".yaml", c.MustRun(append([]string{"user", "add", name}, flags...)...))
	return c.WithProfile(profile), profile
}

// Daemons lists the daemons, the managers first.
func (c *Cluster) Daemons() []devcluster.Status { return c.Dev.Status(context.Background()) }

// Daemon describes one daemon.
func (c *Cluster) Daemon(name string) devcluster.Status {
	c.t.Helper()
	daemons := c.Daemons()
	i := slices.IndexFunc(daemons, func(d devcluster.Status) bool { return d.Name == name })
	if i < 0 {
		c.t.Fatalf("there is no daemon named %s", name)
	}
	return daemons[i]
}

// Leader waits until exactly one manager leads, and returns its name.
func (c *Cluster) Leader() string {
	c.t.Helper()
	var leaders []devcluster.Status
	Eventually(c.t, "a leader", func() bool {
		leaders = slices.DeleteFunc(c.Daemons(), func(d devcluster.Status) bool { return !d.Leader })
		return len(leaders) == 1
	})
	return leaders[0].Name
}

// Kill is kill -9 of daemons. A node's containers run on.
func (c *Cluster) Kill(names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.must(c.Dev.End(name, syscall.SIGKILL))
	}
}

// Stop ends a daemon with TERM.
func (c *Cluster) Stop(name string) {
	c.t.Helper()
	c.must(c.Dev.End(name, syscall.SIGTERM))
}

// LoseNode kills a node's daemon and its containers, as the loss of its machine would.
func (c *Cluster) LoseNode(name string) {
	c.t.Helper()
	c.Kill(name)
	c.must(c.Dev.KillContainers(c.t.Context(), name))
}

// Signal sends a daemon a signal, such as STOP or CONT.
func (c *Cluster) Signal(name string, signal syscall.Signal) {
	c.t.Helper()
	c.must(syscall.Kill(c.Daemon(name).Pid, signal))
}

// Restart starts dead daemons again, and waits until they are ready.
func (c *Cluster) Restart(names ...string) {
	c.t.Helper()
	c.must(c.Dev.Start(c.t.Context(), names...))
}

// AddManager joins a manager, and returns its name once it votes.
func (c *Cluster) AddManager(flags ...string) string {
	c.t.Helper()
	name, err := c.Dev.Add(c.t.Context(), devcluster.Manager, flags...)
	c.must(err)
	return name
}

// AddNode joins a node, and returns its name once it has registered.
func (c *Cluster) AddNode(flags ...string) string {
	c.t.Helper()
	name, err := c.Dev.Add(c.t.Context(), devcluster.Node, flags...)
	c.must(err)
	return name
}

// Log returns what a daemon has logged.
func (c *Cluster) Log(name string) string {
	data, _ := os.ReadFile(c.Dev.LogPath(name))
	return string(data)
}

// Metrics returns a daemon's /metrics.
func (c *Cluster) Metrics(name string) string {
	c.t.Helper()
	response, err := http.Get(c.Daemon(name).HTTP + "/metrics")
	c.must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	c.must(err)
	return string(data)
}

// Metric sums a daemon's series of a name whose labels include all those given, such as
// `state="RUNNING"`. It is zero if there is none.
func (c *Cluster) Metric(daemon, name string, labels ...string) (sum float64) {
	c.t.Helper()
	for line := range strings.Lines(c.Metrics(daemon)) {
		if !strings.HasPrefix(line, name+" ") && !strings.HasPrefix(line, name+"{") ||
			slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		c.must(err)
		sum += value
	}
	return sum
}

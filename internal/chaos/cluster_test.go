//go:build chaos && linux

package chaos

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/join"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// patience is how long anything may take before it counts as a hang.
const patience = 6 * time.Minute

// cluster is three managers and four nodes, with their default timeouts. The test and its
// submitters are on the bridge between them.
type cluster struct {
	t     *testing.T
	dir   string
	env   []string
	admin *client.Client

	managers, nodes []*machine
	// steady is a node whose daemon is only ever restarted, so its containers must survive.
	steady *machine

	mu     sync.Mutex
	counts map[string]int
}

func program(name string) string { return filepath.Join(*programs, name) }

func stamp() string { return time.Now().Format("15:04:05.000") }

func newCluster(t *testing.T, nodeFlags ...string) *cluster {
	dir, err := os.MkdirTemp("", "bobbin-chaos")
	c := &cluster{t: t, dir: dir, counts: map[string]int{}}
	c.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the daemons' logs are in", dir)
		} else {
			os.RemoveAll(dir)
		}
	})
	c.env = append(os.Environ(), profile.Env+"="+dir+"/profile.yaml", "XDG_STATE_HOME="+dir+"/state")
	c.sh(`mkdir -p /run/netns; mount -t tmpfs names /run/netns
		ip link set lo up; ip link add hub type bridge; ip address add ` + subnet + `1/24 dev hub; ip link set hub up`)
	for i := range 3 {
		m := c.newMachine(fmt.Sprint("rm", i+1), 11+i)
		place := []string{"--dir", m.dir(), "--name", m.name, "--host", m.address}
		m.args, c.managers = append([]string{"resourcemanager", "--hadoop-listen", m.address + ":8032"}, place...), append(c.managers, m)
		t.Cleanup(m.kill)
		if i > 0 {
			c.join(m, "manager")
			continue
		}
		c.must(run(c.bobbin(t.Context(), append([]string{"init"}, place...)...)))
		m.start()
		c.admin = c.connect()
	}
	for i := range 3 {
		c.nodes = append(c.nodes, c.addNode(fmt.Sprint("node", i+1), 21+i, append(nodeFlags, "--cores", "4")...))
	}
	c.steady = c.addNode("steady", 30, append(nodeFlags, "--cores", "1", "--label", "steady")...)
	c.awaitManagers()
	c.awaitNodes()
	return c
}

func (c *cluster) addNode(name string, number int, flags ...string) *machine {
	m := c.newMachine(name, number)
	m.args = append([]string{"nodemanager", "--dir", m.dir(), "--name", name, "--host", m.address, "--memory", "8g", "--map-user", "admin=root"}, flags...)
	m.args = append(m.args, "--hadoop-listen", m.address+":8041")
	for _, variable := range c.javaEnv(m.address) {
		m.args = append(m.args, "--env", variable)
	}
	c.t.Cleanup(func() {
		m.kill()
		if err := run(c.bobbin(context.Background(), "nodemanager", "clean", "--dir", m.dir())); err != nil {
			c.t.Error(err)
		}
	})
	c.join(m, "node")
	return m
}

func (c *cluster) join(m *machine, role string) {
	c.await("a join token", func(ctx context.Context) error {
		token, err := c.admin.JoinToken(ctx, role, 3*time.Hour)
		if err == nil {
			m.start(join.EnvToken + "=" + token.GetToken())
		}
		return err
	})
}

func (c *cluster) connect() *client.Client {
	connection, err := client.Connect(client.Options{Profile: c.dir + "/profile.yaml"})
	c.must(err)
	c.t.Cleanup(func() { connection.Close() })
	return connection
}

func (c *cluster) bobbin(ctx context.Context, args ...string) *exec.Cmd {
	return c.command(ctx, program("bobbin"), args...)
}

func (c *cluster) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, name, args...)
	command.Dir, command.Env, command.WaitDelay = c.dir, c.env, 10*time.Second
	return command
}

func (c *cluster) machines() []*machine {
	return slices.Concat(c.managers, c.nodes, []*machine{c.steady})
}

// probe fetches a page from a daemon's HTTP port.
func (c *cluster) probe(ctx context.Context, m *machine, path string) (string, error) {
	port := ":7721"
	if slices.Contains(c.managers, m) {
		port = ":7711"
	}
	return fetch(ctx, "https://"+m.address+port+path)
}

func (c *cluster) awaitReady(machines ...*machine) {
	for _, m := range machines {
		c.await(m.name+" to be ready", func(ctx context.Context) error {
			_, err := c.probe(ctx, m, "/readyz")
			return err
		})
	}
}

func (c *cluster) awaitManagers() { c.awaitReady(c.managers...) }
func (c *cluster) awaitNodes()    { c.awaitReady(append(slices.Clone(c.nodes), c.steady)...) }

func (c *cluster) leader() (leader *machine) {
	c.await("a leader", func(ctx context.Context) error {
		for _, leader = range c.managers {
			if metrics, _ := c.probe(ctx, leader, "/metrics"); strings.Contains(metrics, "\nbobbin_raft_leader 1") {
				return nil
			}
		}
		return client.ErrUnavailable
	})
	return leader
}

// await repeats a check until it passes.
func (c *cluster) await(what string, check func(context.Context) error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		err := check(ctx)
		cancel()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.must(fmt.Errorf("gave up waiting for %s: %w", what, err))
		}
	}
}

func (c *cluster) sh(script string) { c.must(run(exec.Command("sh", "-ec", script))) }

// must ends the goroutine that calls it.
func (c *cluster) must(err error) {
	if err != nil {
		c.t.Error(stamp(), err)
		runtime.Goexit()
	}
}

func (c *cluster) count(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[what]++
}

func (c *cluster) logCounts() {
	for _, what := range slices.Sorted(maps.Keys(c.counts)) {
		c.t.Logf("%5d %s", c.counts[what], what)
	}
}

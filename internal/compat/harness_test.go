//go:build compat

package compat_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/compat"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// quickJava starts a JVM with about half the processor time.
const quickJava = "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"

// patience is longer than testcluster's, since a step may start several JVMs.
const patience = 4 * time.Minute

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// cluster is a Bobbin, with the folder that hadoop-config wrote for its admin.
type cluster struct {
	*testcluster.Cluster
	t     *testing.T
	tools compat.Tools
	admin *client.Client
	conf  string
}

func start(t *testing.T, options testcluster.Options, programs ...string) *cluster {
	options.Host, options.NodeArgs = "127.0.0.1", append(options.NodeArgs, "--env", quickJava, "--cpu-burst")
	c := &cluster{t: t, tools: must(compat.Find(programs...))(t), Cluster: testcluster.Start(t, options)}
	c.admin, c.conf = c.Client(), filepath.Join(c.Dir, "conf")
	c.MustRun("hadoop-config", c.conf)
	return c
}

func (c *cluster) in(t *testing.T) *cluster {
	return &cluster{Cluster: c.In(t), t: t, tools: c.tools, admin: c.admin, conf: c.conf}
}

// spawn runs a program as a user would, after sourcing env.sh. Its home holds the staging folders.
func (c *cluster) spawn(argv ...string) *testcluster.Process {
	shell := c.With(quickJava+" -Duser.home="+c.Dir, "SPARK_HOME="+c.tools.Path("spark"))
	return shell.SpawnProgram("sh", slices.Concat([]string{"-c", `. "$0/env.sh" && exec "$@"`, c.conf}, argv)...)
}

func (c *cluster) await(what string, running *testcluster.Process, condition func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		over := running.Exited() || time.Now().After(deadline)
		if condition() {
			return
		} else if over {
			c.t.Fatalf("gave up waiting for %s\n%s", what, c.postMortem(running))
		}
	}
}

func (c *cluster) wait(p *testcluster.Process) testcluster.Result {
	c.t.Helper()
	c.await("the end", p, p.Exited)
	return p.Wait()
}

func (c *cluster) succeed(p *testcluster.Process) testcluster.Result {
	c.t.Helper()
	result := c.wait(p)
	if result.Code != 0 {
		c.t.Fatalf("exit code %d\n%s", result.Code, c.postMortem(p))
	}
	return result
}

func tail(text string) string { return text[max(0, len(text)-5000):] }

func (c *cluster) postMortem(p *testcluster.Process) string {
	text := tail(p.Stdout()) + tail(p.Stderr())
	if id := applicationOf(p); id != "" {
		text += "--- its containers\n" + tail(c.Run("logs", id).Stderr) + c.Run("why", id).Stdout
	}
	return text
}

var applicationID = regexp.MustCompile(`application_\d+_\d+`)

// applicationOf returns the first id that a client has mentioned.
func applicationOf(p *testcluster.Process) string {
	return applicationID.FindString(p.Stdout() + p.Stderr())
}

func (c *cluster) status(p *testcluster.Process) *api.Application {
	app, _ := c.admin.StatusWithContainers(c.t.Context(), applicationOf(p))
	return app
}

// running returns an application's containers that have a process.
func running(app *api.Application, role api.ContainerRole) []*api.Container {
	return slices.DeleteFunc(slices.Clone(app.GetContainers()), func(c *api.Container) bool {
		return c.GetRole() != role || c.GetState() != api.ContainerState_CONTAINER_STATE_RUNNING
	})
}

// output is what a client and its containers have printed.
func (c *cluster) output(p *testcluster.Process) string {
	logs := c.Run("logs", applicationOf(p))
	return p.Stdout() + logs.Stdout + logs.Stderr
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, tail(text))
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

package nodes

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/join"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// kind is whom a daemon runs as.
type kind string

const (
	root      kind = "root"
	user      kind = "user"
	delegated kind = "delegated" // a user who has been given a cgroup
)

// These ids are in no password file. A daemon that is root maps admin, ann and bob to the last three.
const (
	daemonUID = 61000 + iota
	adminUID
	annUID
	bobUID
)

// envCgroupsV2 is set where cgroups v2 must be in force, so that a fallback cannot pass for it.
const envCgroupsV2 = "BOBBIN_TEST_CGROUPS_V2"

// node is one node manager, n1, in a cluster of its own.
type node struct {
	*testcluster.Cluster
	t    *testing.T
	kind kind
	// Any account may write to shared. The daemon's folder is in it.
	dir, shared string

	binary, host string
	flags        []string
	// The daemon starts in leaf, which is service or below it. Without them, it is in the test's own cgroup.
	service, leaf cgroup.Group
	daemon        *exec.Cmd
	exited        chan struct{}
}

// onEachKind runs a test on nodes that have yet to start.
func onEachKind(t *testing.T, test func(*testing.T, *node), managerFlags ...string) {
	t.Parallel()
	kinds := []kind{user}
	if os.Geteuid() == 0 {
		kinds = []kind{root, user, delegated}
	}
	together(t, kinds, func(t *testing.T, kind kind) { test(t, newNode(t, kind, managerFlags...)) })
}

// together runs a subtest for each kind at once, whatever -parallel says, since they mostly wait.
func together(t *testing.T, kinds []kind, test func(*testing.T, kind)) {
	var all sync.WaitGroup
	for _, kind := range kinds {
		all.Go(func() { t.Run(string(kind), func(t *testing.T) { test(t, kind) }) })
	}
	all.Wait()
}

func newNode(t *testing.T, kind kind, managerFlags ...string) *node {
	n := &node{t: t, kind: kind, binary: testcluster.Bobbin(t), host: testcluster.Loopback()}
	if kind == delegated {
		n.confine(cgroup.Limits{})
	}
	n.Cluster = testcluster.Start(t, testcluster.Options{Nodes: testcluster.NoNodes, ManagerArgs: managerFlags})
	n.shared = filepath.Join(n.Dir, "shared")
	n.dir = filepath.Join(n.shared, "n1")
	must(t, os.Mkdir(n.shared, 0o777))
	must(t, os.Chmod(n.shared, 0o777))
	return n
}

// confine starts the daemon in a cgroup of its own, as a service manager would. It may be called again to set limits.
func (n *node) confine(limits cgroup.Limits) {
	if n.service.IsZero() {
		service, err := cgroup.NewRoot("bobbin-test-" + rand.Text())
		if err != nil && os.Getenv(envCgroupsV2) == "" {
			n.t.Skip("no rights to cgroups:", err)
		}
		must(n.t, err)
		n.t.Cleanup(func() {
			testcluster.Eventually(n.t, "the cgroup's removal", func() bool { return service.Remove() == nil })
		})
		owner := os.Geteuid()
		if n.kind == delegated {
			owner = daemonUID
		}
		n.service = service
		n.leaf, err = service.Delegate(owner, -1)
		must(n.t, err)
	}
	must(n.t, n.service.Create(limits))
	if n.service.Unified != "" { // Unlike a container, a service does not die as one.
		must(n.t, os.WriteFile(n.service.Unified+"/memory.oom.group", []byte("0"), 0))
	}
}

// start joins the node, which offers 16 cores and 8 GiB unless the flags say otherwise.
func (n *node) start(flags ...string) {
	n.t.Helper()
	n.flags = []string{
		"nodemanager", "--dir", n.dir, "--name=n1", "--host", n.host, "--cores=16", "--memory=8g",
		"--listen", n.host + ":7720", "--http", n.host + ":7721", "--shuffle-listen", n.host + ":7722",
	}
	if n.kind == root {
		n.flags = append(n.flags, fmt.Sprintf("--map-user=admin=%d:%[1]d,ann=%d:%[2]d,bob=%d:%[3]d", adminUID, annUID, bobUID))
	} else {
		n.flags = append(n.flags, "--trust=admin,ann,bob")
	}
	n.flags = append(n.flags, flags...)
	token, err := n.Client().JoinToken(n.t.Context(), "node", time.Hour)
	must(n.t, err)
	n.t.Cleanup(n.shutDown)
	n.restart(join.EnvToken + "=" + token.GetToken())
}

// restart starts the daemon, and waits until it has registered.
func (n *node) restart(env ...string) {
	n.t.Helper()
	before := strings.Count(n.log(), "registered with the leader")
	log, err := os.OpenFile(filepath.Join(n.Dir, "n1.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(n.t, err)
	defer log.Close()
	daemon, exited := n.command(n.flags...), make(chan struct{})
	daemon.Env, daemon.Stdout, daemon.Stderr = slices.Concat(daemon.Env, env), log, log
	must(n.t, n.leaf.Start(daemon.SysProcAttr, daemon.Start))
	n.daemon, n.exited = daemon, exited
	go func() {
		defer close(exited)
		_ = daemon.Wait()
	}()
	testcluster.Eventually(n.t, "the node to register", func() bool {
		select {
		case <-exited:
			n.t.Fatal("the daemon ended:", daemon.ProcessState)
		default:
		}
		return strings.Count(n.log(), "registered with the leader") > before
	})
}

// command is bobbin under the daemon's account.
func (n *node) command(args ...string) *exec.Cmd {
	command := exec.Command(n.binary, args...)
	command.Dir, command.Env = n.shared, n.Env
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 && n.kind != root {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: daemonUID, Gid: daemonUID}
	}
	return command
}

// end signals the daemon and waits for its exit. Its containers run on.
func (n *node) end(signal syscall.Signal) {
	if n.daemon != nil {
		_ = n.daemon.Process.Signal(signal) // It may have ended already.
		<-n.exited
	}
}

func (n *node) shutDown() {
	n.end(syscall.SIGKILL)
	if output, err := n.command("nodemanager", "clean", "--dir", n.dir).CombinedOutput(); err != nil {
		n.t.Errorf("nodemanager clean: %v: %s", err, output)
	}
	if log := n.log(); n.t.Failed() || strings.Contains(log, "\ngoroutine ") {
		n.t.Errorf("the end of the node's log:\n%s", log[max(0, len(log)-6000):])
	}
}

func (n *node) log() string { return readFile(filepath.Join(n.Dir, "n1.log")) }

func (n *node) status() *api.Node {
	n.t.Helper()
	status, err := n.Client().NodeStatus(n.t.Context(), "n1")
	must(n.t, err)
	return status
}

// needCgroups skips the test on a node that tracks process trees.
func (n *node) needCgroups() {
	n.t.Helper()
	if n.status().GetInfo().GetIsolation() == "process tree" {
		if n.kind != user && os.Getenv(envCgroupsV2) != "" {
			n.t.Fatal("the node has no cgroups")
		}
		n.t.Skip("this daemon has no rights to cgroups")
	}
}

// groups lists the parents of the containers' cgroups.
func (n *node) groups() []cgroup.Group {
	record, err := ondisk.Read[struct{ Groups []cgroup.Group }](filepath.Join(n.dir, "node.json"), 1)
	must(n.t, err)
	return record.Groups
}

// leftovers lists the daemon's children, and the folders and cgroups of containers.
func (n *node) leftovers() []string {
	left, _ := filepath.Glob(filepath.Join(n.dir, "*/container_e*"))
	for _, group := range n.groups() {
		for _, dir := range []string{group.Unified, group.Memory, group.CPU, group.Pids} {
			groups, _ := filepath.Glob(filepath.Join(dir, "container_e*"))
			left = append(left, groups...)
		}
	}
	for _, child := range proc.Scan()[n.daemon.Process.Pid] {
		left = append(left, fmt.Sprint(child.PID))
	}
	return left
}

// metric reads one of the daemon's series.
func (n *node) metric(name string) string {
	n.t.Helper()
	response, err := http.Get("http://" + n.host + ":7721/metrics")
	must(n.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(n.t, err)
	_, rest, _ := strings.Cut(string(page), "\nbobbin_nodemanager_"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// await runs a command until its output holds the words.
func (n *node) await(words string, args ...string) {
	n.t.Helper()
	testcluster.Eventually(n.t, fmt.Sprintf("%q from %v", words, args), func() bool { return strings.Contains(n.Run(args...).Stdout, words) })
}

// program writes an executable file, and returns its path.
func (n *node) program(name, content string) string {
	n.t.Helper()
	syscall.ForkLock.RLock() // A child that inherited the open file would keep it from running.
	defer syscall.ForkLock.RUnlock()
	path := n.WriteFile(name, content)
	must(n.t, os.Chmod(path, 0o755))
	return path
}

func readFile(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

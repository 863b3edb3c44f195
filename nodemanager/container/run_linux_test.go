package container

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestEveryExitIsExplained(t *testing.T) {
	t.Parallel()
	h := newHarness(t, cgroup.Group{})
	dir := t.TempDir()
	const elfForRISCV = "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\xf3\x00"
	for name, content := range map[string]string{"crlf": "#!/bin/sh\r\ntrue\r\n", "foreign": elfForRISCV, "mac": "\xcf\xfa\xed\xfe", "text": "true\n"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	must(t, os.WriteFile(filepath.Join(dir, "data"), nil, 0o600))
	program := func(name string) *api.LaunchSpec { return &api.LaunchSpec{Argv: []string{name}, WorkingDir: dir} }
	for _, c := range []struct {
		spec  *api.LaunchSpec
		cause api.ExitCause
		code  int32
		words string
	}{
		{script("true"), exited, 0, ""},
		{script("exit 3"), exited, 3, "exited with code 3"},
		{script("kill -USR1 $$"), exited, 138, "ended by SIGUSR1"},
		{program("./x"), launchFailed, 127, "not found: ./x on node n1"},
		{program("no-such-command"), launchFailed, 127, "not found: no-such-command on node n1"},
		{program("./crlf"), launchFailed, 127, `interpreter "/bin/sh\r" not found`},
		{program("./foreign"), launchFailed, 126, "built for riscv64, node is " + runtime.GOARCH},
		{program("./mac"), launchFailed, 126, "built for macOS"},
		{program("./text"), launchFailed, 126, "begins with #!"},
		{program("./data"), launchFailed, 126, "no permission to execute ./data"},
		{script(strings.Repeat(" ", 3<<20)), launchFailed, 126, "argument list too long"},
		{&api.LaunchSpec{Argv: []string{"true"}, WorkingDir: "/no/such"}, launchFailed, 127, "working directory not found: /no/such on node n1"},
		{&api.LaunchSpec{Argv: []string{"true"}, Env: map[string]string{"A=B": ""}}, launchFailed, -1, `"A" is malformed`},
		{&api.LaunchSpec{Argv: []string{"true"}, Files: []*api.LocalFile{{Name: "../x"}}}, launchFailed, -1, "not a plain path"},
		{nil, launchFailed, -1, "names no program"},
	} {
		h.expect(h.start(c.spec), c.cause, c.code, c.words)
	}
	master := h.start(script(`printf 'panic: \377' >&2; exit 2`), func(c *api.TokenClaims) { c.Role = api.ContainerRole_CONTAINER_ROLE_MASTER })
	h.expect(master, exited, 2, "exited with code 2\npanic: \uFFFD")
	h.expect(h.start(script("true"), func(c *api.TokenClaims) { c.User = "no-such-user" }), launchFailed, -1, "no-such-user")
}

func TestAContainerSeesOnlyWhatItWasGiven(t *testing.T) {
	t.Setenv("DAEMON_SECRET", "1")
	h := newHarness(t, cgroup.Group{})
	spec := script(`echo "$DAEMON_SECRET|$BOBBIN_ATTEMPT|$MINE|$PWD"; cat; exec ls /proc/self/fd`)
	spec.Env = map[string]string{"MINE": api.ContainerDirPlaceholder + "/x", api.EnvAttempt: "forged"}
	id := h.start(spec)
	h.expect(id, exited, 0, "")
	dir := filepath.Join(h.Disks.Dirs()[0], id)
	if got, want := h.stdout(id), "|1|"+dir+"/x|"+dir+"\n0\n1\n2\n3\n"; got != want { // ls reads the folder through 3.
		t.Errorf("got %q, want %q", got, want)
	}
}

// The last child has left the session, lost its parent, dropped its variables and ignores TERM.
const stubbornTree = `sleep 600 & echo $!; (env -i setsid /bin/sh -c 'trap "" TERM; echo $$; while :; do /bin/sleep 1; done' &) 2>/dev/null; `

func TestN4KillEndsTheWholeTreeAfterAGrace(t *testing.T) {
	inEachIsolation(t, func(t *testing.T, h *harness) {
		id := h.start(script(`trap 'echo bye; exit 0' TERM; ` + stubbornTree + `echo $$; while :; do wait; done`))
		tree := h.printedProcesses(id, 3)
		began := time.Now()
		h.Stop(id, drained, "the node was drained")
		h.expect(id, drained, 0, "the node was drained")
		if took := time.Since(began); took < h.Grace || slices.ContainsFunc(tree, alive) || !strings.HasSuffix(h.stdout(id), "bye\n") {
			t.Errorf("after %v, some of %v live or TERM went unheard: %q", took, tree, h.stdout(id))
		}
	})
}

func TestStragglersEndWithTheProgram(t *testing.T) {
	inEachIsolation(t, func(t *testing.T, h *harness) {
		id := h.start(script(`trap 'exit 5' USR1; ` + stubbornTree + `while :; do wait; done`))
		tree := h.printedProcesses(id, 2)
		h.pid(id)
		h.Signal(id, syscall.SIGUSR1)
		if h.expect(id, exited, 5, ""); slices.ContainsFunc(tree, alive) {
			t.Errorf("some of %v outlived the exit", tree)
		}
	})
}

func TestADeadSupervisorTakesOnlyItsContainerAlong(t *testing.T) {
	inEachIsolation(t, func(t *testing.T, h *harness) {
		id, other := h.start(script(`(setsid sleep 600 & echo $!); echo $$; exec sleep 600`)), h.start(script(`echo $$; exec sleep 600`))
		tree, bystander := h.printedProcesses(id, 2), h.printedProcesses(other, 1)[0]
		h.pid(id)
		h.find(id).supervisor.Load().Signal(syscall.SIGKILL)
		if h.expect(id, nodeFault, -1, "its supervisor died"); slices.ContainsFunc(tree, alive) || !alive(bystander) {
			t.Errorf("the wrong processes are left of %v and %v", tree, bystander)
		}
	})
}

func TestATokenStartsOneContainerOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t, cgroup.Group{})
	used, stopped := h.claims(), h.claims()
	h.Start(used, script("echo ran"))
	h.Start(used, script("echo again"))
	h.Stop(stopped.GetContainerId(), killed, "too late")
	h.expect(used.GetContainerId(), exited, 0, "")
	h.expect(stopped.GetContainerId(), killed, -1, "too late")
	for claims, want := range map[*api.TokenClaims]string{used: "ran\n", stopped: ""} {
		id := claims.GetContainerId()
		h.Acknowledge(id)
		eventually(t, "the container to be forgotten", func() bool { return h.find(id) == nil })
		h.Close()
		h.open()
		h.Start(claims, script("echo replayed"))
		if h.expect(id, nodeFault, -1, "already been used"); h.stdout(id) != want {
			t.Errorf("the output is %q, want %q", h.stdout(id), want)
		}
	}
}

func TestDevicesAreNeverShared(t *testing.T) {
	t.Parallel()
	h := newHarness(t, cgroup.Group{})
	start := func(count int64, want string) string {
		id := h.start(script(`echo "[${CUDA_VISIBLE_DEVICES-unset}]"; exec sleep 600`), func(c *api.TokenClaims) {
			c.Size.Named = map[string]int64{"gpu": count}
		})
		if eventually(t, "its output", func() bool { return h.stdout(id) != "" }); h.stdout(id) != want+"\n" {
			t.Errorf("%d gpus are %q, want %s", count, h.stdout(id), want)
		}
		return id
	}
	first := start(2, "[0,1]")
	h.Close()
	h.open()
	start(1, "[2]")
	start(0, "[]")
	h.Stop(first, killed, "")
	h.exit(first)
	start(1, "[0]")
}

func TestRootRunsContainersAsTheirUsers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can change accounts")
	}
	inEachIsolation(t, func(t *testing.T, h *harness) {
		h.Accounts.Mapped["ann"], h.Accounts.Mapped["bob"] = "61001:61001", "61002:61002"
		as := func(user string) func(*api.TokenClaims) { return func(c *api.TokenClaims) { c.User = user } }
		ann := h.start(script(`echo secret >mine; id -u; id -G >/dev/stdout; exec sleep 600`), as("ann"))
		eventually(t, "ann's ids", func() bool { return h.stdout(ann) == "61001\n61001\n" })
		bob := h.start(script(`! cat ../`+ann+`/mine && ! ls .. && ! ls `+h.Dir+` && ! ls `+h.Logs.Dir(ann)+` && ! kill -0 $PPID`), as("bob"))
		h.expect(bob, exited, 0, "")
		h.expect(h.start(script("true"), as("root")), launchFailed, -1, "root is a system account")
	})
}

func TestNothingIsLeftOver(t *testing.T) {
	inEachIsolation(t, func(t *testing.T, h *harness) {
		var ids []string
		for range 20 {
			ids = append(ids, h.start(script(`mkdir -p a/b; ln -s / a/root; chmod 0 a/b a .`)))
		}
		for _, id := range ids {
			h.expect(id, exited, 0, "")
			h.Acknowledge(id)
		}
		eventually(t, "all to be forgotten", func() bool { return len(h.Statuses()) == 0 })
		for _, dir := range []string{h.Dir, h.Disks.Dirs()[0], h.Group.Unified, h.Group.Memory, h.Group.CPU, h.Group.Pids} {
			if left, _ := filepath.Glob(filepath.Join(dir, "container_e*")); len(left) > 0 {
				t.Error("left over:", left)
			}
		}
	})
}

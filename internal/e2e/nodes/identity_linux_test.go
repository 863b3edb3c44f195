package nodes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can set this up")
	}
}

func TestARootDaemonRunsEachUserUnderTheirOwnAccount(t *testing.T) {
	needRoot(t)
	t.Parallel()
	n := newNode(t, root)
	n.start("--map-user=operator=root", "--trust=guest")
	const ids = `id -u; id -G >/dev/stdout`
	ann := n.submitAs("ann")
	held := ann.start(script(`echo secret >mine; `+ids+`; readlink data; exec sleep 600`, ann.upload("data", []byte("ann's"))))
	lines := held.lines(3)
	if want := fmt.Sprint(annUID); lines[0] != want || lines[1] != want {
		t.Error("ann's ids are", lines)
	}
	bob := n.submitAs("bob")
	for _, refused := range []string{
		"cat ../" + held.id + "/mine", "cat " + lines[2], "ls ..", "ls " + n.dir + "/containers", "ls " + n.dir + "/logs", "kill -0 $PPID",
	} {
		bob.start(script("! " + refused)).output()
	}
	entries, err := os.ReadDir(n.dir)
	must(t, err)
	for _, entry := range entries {
		if content := readFile(filepath.Join(n.dir, entry.Name())); strings.Contains(content, "PRIVATE KEY") {
			bob.start(script("! cat " + filepath.Join(n.dir, entry.Name()))).output()
		}
	}
	n.submitAs("operator").start(script("id -u")).expectOutput("0\n")
	n.submitAs("guest").start(script(ids)).expectOutput("65534\n65534\n")
	n.submitAs("root").start(script("true")).expect(launchFailed, -1, "root is a system account")
	n.submitAs("no-account").start(script("true")).expect(launchFailed, -1, "has no OS account named no-account")
}

func TestAnOrdinaryDaemonTakesOnlyTheWorkOfThoseItTrusts(t *testing.T) {
	t.Parallel()
	n, uid := newNode(t, user), os.Geteuid()
	if uid == 0 {
		uid = daemonUID
	}
	n.start(fmt.Sprintf("--map-user=owner=%d:%[1]d", uid))
	n.submitAs("owner").start(script("id -u")).expectOutput(fmt.Sprintln(uid))
	n.submitAs("ann").start(script("id -u")).expectOutput(fmt.Sprintln(uid))
	n.submitAs("stranger").start(script("true")).expect(launchFailed, -1, "user stranger is not trusted (see --trust)")
}

func TestWhatAUserNamesIsOpenedWithTheirRights(t *testing.T) {
	needRoot(t)
	onEachKind(t, func(t *testing.T, n *node) {
		private := filepath.Dir(n.program("private/true", "#!/bin/sh\nexit 9"))
		must(t, os.Chmod(private, 0o700))
		n.start()
		a := n.submit()
		a.start(script("true", &api.LocalFile{Name: "x", Url: private + "/true"})).expect(launchFailed, -1, "permission denied")
		// Whether something exists there is not the user's to learn.
		for _, name := range []string{"/true", "/absent"} {
			a.start(&api.LaunchSpec{Argv: []string{private + name}}).expect(launchFailed, 126, "no permission to execute")
			a.start(&api.LaunchSpec{Argv: []string{"true"}, WorkingDir: private + name}).expect(launchFailed, 126, "no permission to enter")
		}
		// As in a shell, the search goes on past a folder that is closed to the account.
		a.start(&api.LaunchSpec{Argv: []string{"true"}, Env: map[string]string{"PATH": private + ":/bin:/usr/bin"}}).output()
	})
}

func TestOnlyListedVariablesReachAContainer(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.Env = []string{"PATH=/usr/bin:/bin", "TZ=UTC", "LC_TIME=C", "JAVA_HOME=/java", "NAMED=1", "AWS_SECRET_ACCESS_KEY=key", "OTHER=1", "BOBBIN_PROFILE=" + n.Profile()}
		n.start("--env=NAMED", "--env=SET=2")
		a := n.submit()
		c := a.start(&api.LaunchSpec{Argv: []string{"env"}, Env: map[string]string{"MINE": api.ContainerDirPlaceholder + "/x", api.EnvAttempt: "9"}})
		dir := filepath.Join(n.dir, "work", c.id)
		got := slices.DeleteFunc(strings.Fields(c.output()), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return name == "HOME" || name == "USER" || name == "LOGNAME"
		})
		want := []string{
			"BOBBIN_APPLICATION_ID=" + a.id, "BOBBIN_ATTEMPT=1", "BOBBIN_CONTAINER_DIR=" + dir, "BOBBIN_CONTAINER_ID=" + c.id,
			"BOBBIN_HOST=" + n.host, "BOBBIN_NODE=n1", "BOBBIN_RACK=/default-rack",
			"JAVA_HOME=/java", "LC_TIME=C", "MINE=" + dir + "/x", "NAMED=1", "PATH=/usr/bin:/bin", "SET=2", "TZ=UTC",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
		// Nor does any of the daemon's descriptors. ls reads the folder through 3.
		a.start(script(`cat; exec ls /proc/self/fd`)).expectOutput("0\n1\n2\n3\n")
	})
}

func TestANodeTakesOnlyTheRightToken(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start()
		ours, theirs := n.submit().start(script("echo ours")), n.submit().start(script("echo theirs"))
		ours.output()
		theirs.output()
		access, err := n.Client().LogAccess(t.Context(), ours.application.id)
		must(t, err)
		logs := access.GetNodes()[0]
		for _, container := range []string{theirs.id, "../" + theirs.application.id} {
			if err := ours.nodes.ReadLogs(t.Context(), logs, &client.LogCursor{Container: container}, false); status.Code(err) != codes.PermissionDenied {
				t.Errorf("reading %s: %v", container, err)
			}
		}
		for _, token := range []string{"", logs.GetToken(), "A" + logs.GetToken()[1:]} {
			grant := &api.Grant{RpcAddress: logs.GetRpcAddress(), Token: token}
			if ours.nodes.Start(t.Context(), client.Launch{Grant: grant})[0] == nil || ours.nodes.Stop(t.Context(), grant) == nil {
				t.Errorf("the token %q was taken for a container's", token)
			}
		}
	})
}

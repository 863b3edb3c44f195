package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestAWrongCredentialOrNoManagerGetsOneClearLine(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	noop, elsewhere := testcluster.Example(t, "noop"), testcluster.Loopback()+":21000"
	c.MustRun("init", "--dir", "other", "--listen", elsewhere, "--profile", "other.yaml")
	ours, errOurs := profile.Load(c.Profile())
	other, errOther := profile.Load(filepath.Join(c.Dir, "other.yaml"))
	if errOurs != nil || errOther != nil {
		t.Fatal(errOurs, errOther)
	}
	for name, test := range map[string]struct {
		profile profile.Profile
		want    string
	}{
		"another cluster's token":   {profile.Profile{Addresses: ours.Addresses, Authority: ours.Authority, Token: other.Token}, "not issued by this cluster"},
		"a token cut short":         {profile.Profile{Addresses: ours.Addresses, Authority: ours.Authority, Token: ours.Token[:40]}, "not issued by this cluster"},
		"no token":                  {profile.Profile{Addresses: ours.Addresses, Authority: ours.Authority}, "no credential"},
		"another cluster's profile": {profile.Profile{Addresses: ours.Addresses, Authority: other.Authority, Token: other.Token}, "is not a resource manager of the cluster"},
		"no manager":                {other, "no resource manager answers at " + elsewhere},
	} {
		path := filepath.Join(c.Dir, name+".yaml")
		if err := test.profile.Save(path); err != nil {
			t.Fatal(err)
		}
		for _, command := range []string{"app list", "submit --deploy-mode cluster " + noop + " 1", "submit --deploy-mode client " + noop + " 1"} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c.In(t).WithProfile(path).MustFail(test.want, strings.Fields(command)...)
			})
		}
	}
	testcluster.NewShell(t).MustFail("no cluster profile", "app", "list")
	c.MustFail("no such file", "app", "list", "--profile", "missing.yaml")
	c.MustFail("line 1: field adresses not found", "app", "list", "--profile", c.WriteFile("typo.yaml", "adresses: [a]\n")) //nolint:misspell // The point.

	text, _ := os.ReadFile(c.Profile())
	c.MustRun("app", "list", "--profile", c.WriteFile("windows.yaml", "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")))
}

func TestUsersAreAddedListedAndRevoked(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: testcluster.NoNodes})
	alice, _ := c.AddUser("alice", "--groups", "etl,research")
	alice.MustRun("cluster", "status")
	alice.MustFail("it takes the admin role", "user", "add", "mallory")
	alice.MustFail("it takes the admin role", "cluster", "backup", "backup.tar")
	c.MustFail("--replace", "user", "add", "alice")
	c.MustFail("must be 1 to 64 letters", "user", "add", "../\x1b[2J")
	c.MustFail("the only admin", "user", "revoke", "admin")
	c.MustFail("no user named", "user", "revoke", "nobody")

	c.MustRun("user", "revoke", "alice")
	alice.MustFail("alice has been revoked", "app", "list")
	var users []describe.User
	c.JSON(&users, "user", "list")
	if len(users) != 2 || users[0].Role != "admin" || users[1].Revoked == nil || len(users[1].Groups) != 2 {
		t.Errorf("%+v", users)
	}

	// The way back in for an admin whose profile is lost, or stolen.
	renewed := testcluster.NewShell(t).MustRun("user", "add", "admin", "--admin", "--replace", "--manager-dir", c.Dev.DaemonDir("rm1"))
	c.MustFail("a newer one", "user", "list")
	c.MustRun("user", "list", "--profile", c.WriteFile("renewed.yaml", renewed))
}

func TestAClusterIsDeployedByHand(t *testing.T) {
	t.Parallel()
	shell, host := testcluster.NewShell(t), testcluster.Loopback()
	shell.MustFail("run `bobbin init`", "resourcemanager", "--dir", "m1")
	shell.MustRun("init", "--dir", "m1", "--listen", host+":21000", "--http", host+":0")
	shell.MustFail("holds a resource manager already", "init", "--dir", "m1", "--profile", "new.yaml")
	shell.MustFail("may be the only way into another cluster", "init", "--dir", "m2")
	runManager(shell, "m1")
	testcluster.Eventually(t, "the manager", func() bool { return shell.Run("cluster", "status").Code == 0 })
	shell.MustFail("a resource manager is running on it", "resourcemanager", "--dir", "m1")
	shell.MustFail("to rename or move a manager", "resourcemanager", "--dir", "m1", "--listen", host+":21001")

	token, brief := shell.MustRun("cluster", "add", "node"), shell.MustRun("cluster", "add", "manager", "--lifetime", "1ns")
	shell.MustFail("the join token is for a node", "resourcemanager", "--dir", "m2", "--join", token)
	shell.MustFail("the token expired", "resourcemanager", "--dir", "m2", "--name", "m2", "--join", brief)
	shell.MustFail("takes the whole token", "resourcemanager", "--dir", "m2", "--join", token[:30])
	if _, err := os.Stat(filepath.Join(shell.Dir, "m2")); err == nil {
		t.Error("a refused command left its folder")
	}

	node := shell.With("BOBBIN_JOIN_TOKEN="+token).Spawn("nodemanager", "--dir", "n1", "--name", "n1", "--host", host,
		"--listen", host+":21002", "--http", host+":21003", "--shuffle-listen", host+":21004")
	testcluster.Eventually(t, "the node", func() bool { return strings.Contains(shell.MustRun("node", "list"), "n1") })
	node.Signal(syscall.SIGTERM)
	node.Wait()
	shell.MustRun("nodemanager", "clean", "--dir", "n1")
}

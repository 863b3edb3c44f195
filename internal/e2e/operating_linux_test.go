package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/internal/vitals"
)

func TestTheAuditLogSpansAFailover(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3, Nodes: 1})
	alice, _ := c.AddUser("alice")
	id := strings.TrimSpace(alice.MustRun("run", "--deploy-mode", "cluster", "--detach", "--name", "nap", "--", "sh", "-c", "sleep 600 # secret"))
	alice.MustFail("may not", "node", "drain", "node1")
	alice.MustFail("may not", "cluster", "audit")
	c.MustRun("cluster", "transfer")
	c.MustRun("app", "kill", id)

	var entries []struct{ Caller, Action, Object, Outcome string }
	c.JSON(&entries, "cluster", "audit")
	rest := fmt.Sprint(entries)
	for _, want := range []string{"{node join node1 done}", "{admin add-user alice done}", "{alice submit " + id + " done}", "{alice drain-node node1 refused}", "{admin kill " + id + " done}"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%s is not in its place in %v", want, entries)
		}
	}
	if table := c.MustRun("cluster", "audit", "--object", id); strings.Count(table, "\n") != 3 || !strings.Contains(table, `name="nap"`) || strings.Contains(table, "secret") {
		t.Error(table)
	}
}

func TestRunningDaemonsRenewTheirCertificates(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, ManagerArgs: []string{"--certificate-lifetime=45s"}})
	first := map[string]float64{"rm1": c.Metric("rm1", vitals.CertificateExpiry), "node1": c.Metric("node1", vitals.CertificateExpiry)}
	for name, expiry := range first {
		testcluster.Eventually(t, name+" renews", func() bool { return c.Metric(name, vitals.CertificateExpiry) > expiry })
	}
	c.Stop("rm1")
	c.Restart("rm1") // The node must now show its new certificate.
	c.MustRun("run", "--", "true")
}

func TestANodeWhoseCertificateExpiredJoinsAgain(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	c.Stop("node1")
	dir, host := c.Dev.DaemonDir("node1"), testcluster.Loopback()
	manager, errManager := auth.LoadIdentity(c.Dev.DaemonDir("rm1"))
	key, keyPEM, errKey := auth.NewPrivateKey()
	if errManager != nil || errKey != nil {
		t.Fatal(errManager, errKey)
	}
	var expired *auth.Identity
	testcluster.Eventually(t, "a certificate of a second is issued", func() bool {
		certificate, _ := manager.Authority.Issue(auth.Principal{Role: auth.RoleNode, Name: "node1"}, host, key.Public(), time.Second)
		expired, _ = auth.ParseIdentity(auth.Authority{Certificate: manager.Authority.Certificate}, certificate, keyPEM)
		return expired != nil && expired.Save(dir) == nil
	})
	time.Sleep(time.Until(expired.Expiry()))

	file := c.WriteFile("node.yaml", fmt.Sprintf("dir: %s\nhost: %s\nlisten: %[2]s:0\nhttp: %[2]s:0\nshuffle-listen: %[2]s:0\nrack: /from-file\n", dir, host))
	c.MustFail("certificate expired", "nodemanager", "--config", file)
	node := c.With("BOBBIN_NODEMANAGER_JOIN="+c.MustRun("cluster", "add", "node")).Spawn("nodemanager", "--config", file)
	testcluster.Eventually(t, "the node is back", func() bool {
		return slices.Equal(strings.Fields(c.MustRun("node", "list"))[8:11], []string{"node1", "RUNNING", "/from-file"})
	})
	node.Signal(os.Interrupt)
	node.Wait()
}

func TestDoctorTopAndDriversTotals(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3})
	watcher, _ := c.AddUser("ann")
	if report := watcher.MustRun("doctor"); !strings.Contains(report, "5 of 5 daemons seen") {
		t.Error(report)
	}

	for i, mode := range []string{"client", "cluster"} {
		c.MustRun("submit", "--deploy-mode", mode, testcluster.Example(t, "noop"), "7")
		var tasks float64
		for _, manager := range []string{"rm1", "rm2", "rm3"} {
			tasks += c.Metric(manager, "bobbin_drivers_tasks_total", `outcome="succeeded"`)
		}
		if tasks != float64(7*(i+1)) {
			t.Errorf("after a job in %s mode, the managers count %v tasks", mode, tasks)
		}
	}
	c.MustRun("run", "--deploy-mode", "cluster", "--detach", "--name", "nap", "--", "sleep", "600")
	if screen := c.MustRun("top"); !strings.Contains(screen, " nap ") || !strings.Contains(screen, "2 of 2 running") {
		t.Error(screen)
	}

	c.Kill("node2")
	if result := watcher.Run("doctor"); result.Code != 1 || !strings.Contains(result.Stdout, "node node2 does not answer") {
		t.Error(result)
	}
}

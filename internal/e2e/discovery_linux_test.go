package e2e_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestAMonitorFindsDaemonsAndDriversAndCanDoNothingElse(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3})
	writeConfig := func() (token string) {
		c.MustRun("monitoring-config", "watch")
		content, _ := os.ReadFile(filepath.Join(c.Dir, "watch", "token"))
		return strings.TrimSpace(string(content))
	}
	monitor := caller{t, http.DefaultClient, c.Daemon("rm2").HTTP + "/ws/v1/cluster", writeConfig()}
	if writeConfig() != monitor.token {
		t.Error("writing the files again replaced a good token")
	}
	c.MustFail("pick another --user", "monitoring-config", "elsewhere")
	for _, route := range []string{"GET /apps", "GET /nodes", "GET /queues", "GET /history", "GET /managers", "POST /apps/new-application"} {
		monitor.expect(route, http.StatusForbidden)
	}

	c.Spawn("run", "--name", "secret", "--", "sleep", "600")
	c.MustRun("run", "--name", "secret", "--deploy-mode", "cluster", "--detach", "--", "sleep", "600")
	everythingIsScraped := func() bool {
		var groups []struct {
			Targets []string
			Labels  map[string]string
		}
		if _, body := monitor.do(http.MethodGet, "/targets", ""); json.Unmarshal([]byte(body), &groups) != nil {
			return false
		}
		var found []string
		for _, group := range groups {
			url, want := "http://"+group.Targets[0]+"/metrics", "bobbin_build_info"
			if target := group.Labels["__param_target"]; target != "" {
				url, want = url+"?target="+target, "bobbin_driver_running_tasks 1\n"
			}
			_, metrics := caller{t: t, web: http.DefaultClient}.do(http.MethodGet, url, "")
			if strings.Contains(metrics, "secret") {
				t.Fatal(metrics)
			}
			if strings.Contains(metrics, want) {
				found = append(found, group.Labels["instance"])
			}
		}
		slices.Sort(found)
		return strings.Join(found, " ") == "driver-1 driver-2 node1 node2 rm1 rm2 rm3"
	}
	testcluster.Eventually(t, "every daemon and driver is scraped", everythingIsScraped)
	c.MustRun("cluster", "transfer")
	testcluster.Eventually(t, "the same under another leader", everythingIsScraped)

	c.MustRun("user", "revoke", "prometheus")
	monitor.expect("GET /targets", http.StatusUnauthorized)
	monitor.token = writeConfig()
	testcluster.Eventually(t, "the same with a new token", everythingIsScraped)
}

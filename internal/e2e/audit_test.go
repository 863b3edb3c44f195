package e2e_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestTheAuditLogCoversRESTAndHadoopClients(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	shell, profile := c.AddUser("ann")

	web := callerWith(t, profile, c.Daemon("rm1").HTTP+"/ws/v1/cluster")
	c.MustRun("node", "drain", "node1") // So that both wait until they are killed.
	byREST := web.submit("nap", "sleep 600")
	web.do(http.MethodPut, "/apps/"+byREST+"/state", `{"state":"KILLED"}`)

	yarn := newYarnUser(t, shell)
	byIPC := yarn.submit(&yarnpb.Submission{Master: &yarnpb.LaunchContext{Command: []string{"sleep 600"}}})
	yarn.call("forceKillApplication", &yarnpb.ApplicationRequest{Application: byIPC}, new(yarnpb.Done))

	c.MustFail(`the nearest is "kill"`, "cluster", "audit", "--action", "kil")
	for _, id := range []string{byREST, byIPC.Native().String()} {
		var entries []struct{ Caller, Action, Outcome string }
		c.JSON(&entries, "cluster", "audit", "--object", id)
		if got := fmt.Sprint(entries); got != "[{ann submit done} {ann kill done}]" {
			t.Errorf("%s: %s", id, got)
		}
	}
}

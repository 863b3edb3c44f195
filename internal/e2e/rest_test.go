package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// caller makes HTTP requests as one user.
type caller struct {
	t           *testing.T
	web         *http.Client
	base, token string
}

func callerWith(t *testing.T, profilePath, base string) caller {
	t.Helper()
	own, err := profile.Load(profilePath)
	if err != nil {
		t.Fatal(err)
	}
	return caller{t, &http.Client{Timeout: testcluster.Patience}, base, own.Token}
}

func (c caller) do(method, path, body string) (code int, text string) {
	c.t.Helper()
	request, _ := http.NewRequestWithContext(c.t.Context(), method, c.base+path, strings.NewReader(body))
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.web.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

// expect takes a request as "METHOD PATH BODY".
func (c caller) expect(request string, code int, parts ...string) string {
	c.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	got, text := c.do(method, path, body)
	for _, part := range append(parts, "") {
		if got != code || !strings.Contains(text, part) {
			c.t.Errorf("%.200s: %d %s\nwant %d with %s", request, got, text, code, part)
			break
		}
	}
	return text
}

func (c caller) submit(name, command string) string {
	c.t.Helper()
	var reserved map[string]json.RawMessage
	_ = json.Unmarshal([]byte(c.expect("POST /apps/new-application", 200, `"vCores":4`)), &reserved)
	c.expect(fmt.Sprintf(`POST /apps {"application-id":%s,"application-name":%q,"max-app-attempts":"1","application-tags":{"tag":"nightly"},
		"resource":{"memory":64,"vCores":1},"am-container-spec":{"commands":{"command":%q},"environment":{"entry":[{"key":"WHO","value":"world"}]}}}`,
		reserved["application-id"], name, command), 202)
	return strings.Trim(string(reserved["application-id"]), `"`)
}

func TestRESTThroughAFollower(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3, Nodes: 1})
	follower := map[bool]string{true: "rm2", false: "rm1"}[c.Leader() == "rm1"]
	c.MustRun("queue", "apply", c.WriteFile("queues.yaml", "queues:\n  default: {guarantee: 75%}\n  etl: {guarantee: 25%}\n"))
	admin := callerWith(t, c.Profile(), c.Daemon(follower).HTTP+"/ws/v1/cluster")
	_, otherProfile := c.AddUser("other")
	other := callerWith(t, otherProfile, admin.base)
	node := callerWith(t, c.Profile(), c.Daemon("node1").HTTP+"/ws/v1/node")

	admin.expect("GET /apps", 200, `{"apps":{}}`)
	c.MustRun("submit", testcluster.Example(t, "noop"), "3")
	done := newestApplication(c).ID
	id := admin.submit("<b>sleeper", "echo hello $WHO; sleep 600")
	testcluster.Eventually(t, "the master has spoken", func() bool {
		_, text := admin.do("GET", "/apps/"+id+"/logs?stream=stdout", "")
		return strings.Contains(text, "hello world")
	})

	admin.expect("GET /info", 200, `"haState":"ACTIVE"`)
	admin.expect("GET /metrics", 200, `"appsCompleted":1`, `"appsPending":1`, `"totalVirtualCores":4`, `"activeNodes":1`)
	admin.expect("GET /scheduler", 200, `"type":"capacityScheduler"`, `"queuePath":"root.etl","state":"RUNNING","capacity":25`)
	admin.expect("GET /appstatistics?states=finished", 200, `[{"state":"FINISHED","type":"*","count":1}]`)
	admin.expect("GET /nodes?states=running", 200, `"id":"node1"`)
	admin.expect("GET /apps/"+id+"/appattempts", 200, `"nodeId":"node1"`)
	admin.expect("GET /apps/"+done+"/events", 200, `"applicationEnded"`)
	for query, want := range map[string]string{
		"states=FINISHED,killed": done, "finalStatus=SUCCEEDED": done, "applicationTags=nightly": id,
		"search=SLEEP": id, "limit=1": id, "offset=1": done, "applicationTypes=bobbin": done,
	} {
		if text := admin.expect("GET /apps?"+query, 200, `"id":"`+want); strings.Count(text, `"id":`) != 1 {
			t.Errorf("%s gave %s", query, text)
		}
	}
	node.expect("GET /info", 200, `"nodeHealthy":true`)
	node.expect("GET /containers", 200, `"exitCode":-1000`)
	node.expect("GET /apps/"+id, 200, "container_")

	admin.expect("GET /apps?states=runing", 400, `the nearest is \"RUNNING\"`)
	admin.expect("GET /apps/nonsense", 400, "BadRequestException")
	admin.expect("GET /apps/application_1_0001", 404, "NotFoundException")
	admin.expect(`PUT /apps/`+id+`/state {"state":"RUNNING"}`, 400, "KILLED")
	admin.expect(`PUT /apps/`+id+`/state {"state":"`+strings.Repeat("x", 4<<20)+`"}`, 413)
	other.expect("GET /apps", 200, `{"apps":{}}`)
	other.expect("GET /apps/"+id+"/logs", 403)
	other.expect(`PUT /apps/`+id+`/state {"state":"KILLED"}`, 403)
	other.expect(`PUT /nodes/node1/state {"state":"DECOMMISSIONING"}`, 403)
	callerWith(t, otherProfile, node.base).expect("GET /containers", 200, `{"containers":{}}`)
	c.MustRun("user", "revoke", "other")
	other.expect("GET /apps", 401)
	other.base, other.token = node.base, ""
	other.expect("GET /info", 401)

	admin.expect(`PUT /apps/`+id+`/queue {"queue":"etl"}`, 200, `"root.etl"`)
	admin.expect(`PUT /apps/`+id+`/priority {"priority":"3"}`, 200, `"priority":3`)
	admin.expect(`PUT /nodes/node1/state {"state":"DECOMMISSIONING"}`, 200, `"state":"DECOMMISSIONING"`)
	admin.expect(`PUT /apps/`+id+`/state {"state":"KILLED"}`, 200, `"KILLED"`)
}

// withPages starts an application whose own pages the handler serves.
func withPages(t *testing.T, c *testcluster.Cluster, pages http.HandlerFunc) (id string) {
	t.Helper()
	server := httptest.NewServer(pages)
	t.Cleanup(server.Close)
	accepted, err := c.Client().Submit(t.Context(), &api.ApplicationSpec{Name: "pages"})
	if err != nil {
		t.Fatal(err)
	}
	attempt := c.Client().WithToken(accepted.AttemptCredential)
	t.Cleanup(func() { _ = attempt.Close() })
	session, err := attempt.RegisterMaster(t.Context(), client.MasterOptions{TrackingURL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)
	return accepted.ApplicationId
}

func TestASessionsCookieOpensPagesAndNothingElse(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: testcluster.NoNodes})
	id := withPages(t, c, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.Redirect(w, r, "/jobs/", http.StatusFound)
		}
		fmt.Fprintf(w, "at %s with %q", r.URL.Path, r.Header.Get("Cookie")+r.Header.Get("Authorization"))
	})
	signIn := func(shell *testcluster.Shell) caller {
		jar, _ := cookiejar.New(nil)
		link := strings.TrimSpace(shell.MustRun("ui"))
		browser := caller{t: t, web: &http.Client{Jar: jar}}
		browser.expect("GET "+link, 200, "<title>Bobbin")
		browser.expect("GET "+link, 401, "has been used")
		browser.base = c.Daemon("rm1").HTTP
		return browser
	}
	admin := signIn(c.Shell)
	admin.expect("GET /proxy/"+id+"/", 200, `at /jobs/ with ""`)
	admin.expect("GET /proxy/redirect/"+id+"/stages/", 200, "at /stages/")
	admin.expect("GET /ws/v1/cluster/apps", 401)
	admin.expect(`PUT /ws/v1/cluster/apps/`+id+`/state {"state":"KILLED"}`, 401)
	admin.expect("POST /ui/tickets", 401)
	other, _ := c.AddUser("other")
	signIn(other).expect("GET /proxy/"+id+"/", 403)
}

//go:build compat

package compat_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/compat"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// rest is where a cluster's REST API is. A real YARN has no token, and takes a name instead.
type rest struct{ manager, node, token string }

func (c *cluster) bobbinREST() rest {
	return rest{c.Daemon("rm1").HTTP, c.Daemon("node1").HTTP, must(profile.Load(c.Profile()))(c.t).Token}
}

func (c *cluster) request(api rest, method, path, body string) (status int, reply any) {
	url := api.manager + "/ws/v1/cluster" + path
	if strings.HasPrefix(path, "/ws/v1/node") {
		url = api.node + path
	}
	request := must(http.NewRequestWithContext(c.t.Context(), method, url, strings.NewReader(body)))(c.t)
	request.Header.Set("Content-Type", "application/json")
	if api.token != "" {
		request.Header.Set("Authorization", "Bearer "+api.token)
	} else {
		request.URL.RawQuery += "&user.name=admin"
	}
	response := must(http.DefaultClient.Do(request))(c.t)
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	_ = decoder.Decode(&reply) // Some replies have no body, which the comparison shows.
	return response.StatusCode, reply
}

// flatten names each value of a JSON reply by its path. Items of a list go by their name or
// id, since YARN gives them in no fixed order.
func (r replies) flatten(name string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			r.flatten(name+"."+key, item)
		}
	case []any:
		for i, item := range value {
			key := strconv.Itoa(i)
			fields, _ := item.(map[string]any)
			for _, field := range []string{"state", "name", "queueName"} {
				if text, ok := fields[field].(string); ok {
					key = text
				}
			}
			r.flatten(name+"."+key, item)
		}
	case json.Number:
		number, _ := value.Float64()
		r.put(name, strconv.FormatFloat(number, 'f', 1, 64))
	default:
		r.put(name, fmt.Sprintf("%#v", value))
	}
}

func field(value any, path ...string) string {
	for _, key := range path {
		if list, ok := value.([]any); ok && len(list) > 0 {
			value = list[0]
		}
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return fmt.Sprint(value)
}

// probeREST goes on where Probe.java left off.
func (c *cluster) probeREST(into replies, api rest, live string) {
	call := func(name, method, path, body string) any {
		status, reply := c.request(api, method, path, body)
		into.put("rest."+name+".status", strconv.Itoa(status))
		// Hadoop's manual has this wrapper around an error, and the daemons that Maven has leave it off.
		if fields, _ := reply.(map[string]any); fields["RemoteException"] != nil {
			reply = fields["RemoteException"]
		}
		into.flatten("rest."+name, reply)
		return reply
	}
	get := func(name, path string) any { return call(name, http.MethodGet, path, "") }
	app := "/apps/" + live
	for name, path := range map[string]string{
		"info": "/info", "metrics": "/metrics", "scheduler": "/scheduler", "statistics": "/appstatistics?states=accepted,killed&applicationTypes=probe",
		"app": app, "state": app + "/state", "queue": app + "/queue", "priority": app + "/priority",
		"killedApps": "/apps?states=KILLED&applicationTags=red", "noApps": "/apps?user=nobody", "noNodes": "/nodes?states=LOST",
		"badState": "/apps?states=SLEEPY", "badLimit": "/apps?limit=-1", "badID": "/apps/nonsense",
		"absentApp": "/apps/application_1_9999", "absentNode": "/nodes/nowhere:1",
		"nodeInfo": "/ws/v1/node/info", "nodeApp": "/ws/v1/node/apps/" + live, "nodeBadContainer": "/ws/v1/node/containers/nonsense",
	} {
		get(name, path)
	}
	get("node", "/nodes/"+field(get("nodes", "/nodes"), "nodes", "node", "id"))
	get("nodeContainer", "/ws/v1/node/containers/"+field(get("attempts", app+"/appattempts"), "appAttempts", "appAttempt", "containerId"))
	call("setPriority", http.MethodPut, app+"/priority", `{"priority": 3}`)
	call("move", http.MethodPut, app+"/queue", `{"queue": "default"}`)
	call("badMove", http.MethodPut, app+"/queue", `{"queue": "absent"}`)
	call("badKill", http.MethodPut, app+"/state", `{"state": "RUNNING"}`)

	id := field(call("new", http.MethodPost, "/apps/new-application", ""), "application-id")
	call("submit", http.MethodPost, "/apps", `{"application-id": "`+id+`", "application-name": "posted", "max-app-attempts": 1,
		"am-container-spec": {"commands": {"command": "exit $CODE"}, "environment": {"entry": [{"key": "CODE", "value": "9"}]}},
		"resource": {"memory": 512, "vCores": 1}}`)
	testcluster.Eventually(c.t, "the posted application's end", func() bool {
		_, reply := c.request(api, http.MethodGet, "/apps/"+id, "")
		into.put("rest.posted.code", fmt.Sprint(strings.Contains(field(reply, "app", "diagnostics"), " 9")))
		return field(reply, "app", "state") == "FAILED"
	})

	client := c.With("PYTHONPATH="+c.tools.Path("rest")).SpawnProgram("python3", "-c", compat.Source("rest_client.py"), api.manager, api.node, live, api.token)
	for line := range strings.Lines(c.succeed(client).Stdout) {
		name, value, _ := strings.Cut(line, "\t")
		into.put("python."+name, value)
	}
}

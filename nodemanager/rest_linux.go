package nodemanager

import (
	"net/http"
	"slices"

	"github.com/gorilla/mux"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/applogs"
	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	restRoot = "/ws/v1/node"
	// stillRunning is YARN's exit code for a container that has none yet.
	stillRunning = -1000
)

// mountREST serves YARN's view of a node. A node cannot judge a user's token, so it asks the
// resource manager, with that token, what the user may see of it. Close the pool afterwards.
func mountREST(router *mux.Router, id string, cluster *client.Client) *gateway.Pool {
	pool := &gateway.Pool{
		Cluster: func() client.Config {
			return client.Config{Addresses: cluster.Addresses(), Authority: cluster.Authority()}
		},
		Check: func(token string) error {
			_, err := auth.PeekToken(token)
			return err
		},
	}
	for path, handle := range map[string]func(*gateway.Call, *api.Node) error{
		restRoot: nodeInfo, restRoot + "/info": nodeInfo,
		restRoot + "/apps": nodeApplications, restRoot + "/apps/{id}": nodeApplications,
		restRoot + "/containers": nodeContainers, restRoot + "/containers/{id}": nodeContainers,
		restRoot + "/containers/{id}/logs": containerLogs, restRoot + "/containers/{id}/logs/{stream:stdout|stderr}": containerLogs,
		"/node/containerlogs/{id}/{user}": containerLogs, "/node/containerlogs/{id}/{user}/{stream:stdout|stderr}": containerLogs,
	} {
		router.Handle(path, pool.Serve(gateway.FromHeader, func(c *gateway.Call) error {
			node, err := c.Cluster.NodeStatus(c.Context(), id)
			if err != nil {
				return err
			}
			return handle(c, node)
		})).Methods(http.MethodGet)
	}
	return pool
}

func nodeInfo(c *gateway.Call, n *api.Node) error {
	type info struct {
		ID           string `json:"id"`
		HostName     string `json:"nodeHostName"`
		Healthy      bool   `json:"nodeHealthy"`
		HealthReport string `json:"healthReport"`
		LastUpdate   int64  `json:"lastNodeUpdateTime"`
		MemoryMB     int64  `json:"totalPmemAllocatedContainersMB"`
		Cores        int64  `json:"totalVCoresAllocatedContainers"`
		Version      string `json:"nodeManagerVersion"`
	}
	problem, capacity := n.GetHealth().GetProblem(), n.GetInfo().GetCapacity()
	return c.Reply(http.StatusOK, map[string]info{"nodeInfo": {
		n.GetInfo().GetId(), n.GetInfo().GetHost(), problem == "", problem, n.GetLastHeardMs(),
		capacity.GetMemoryBytes() / units.MiB, capacity.GetCores(), n.GetInfo().GetVersion(),
	}})
}

func applicationOf(container string) string {
	id, _ := api.ParseContainerID(container)
	return id.Attempt.Application.String()
}

// replyWith answers with the one item that the path names, or else with all.
func replyWith[T any](c *gateway.Call, noun string, items []T, idOf func(T) string) error {
	if id := c.Var("id"); id != "" {
		at := slices.IndexFunc(items, func(item T) bool { return idOf(item) == id })
		if at < 0 {
			return status.Errorf(codes.NotFound, "this node has no %s %q that you may see", noun, id)
		}
		return c.Reply(http.StatusOK, map[string]T{noun: items[at]})
	}
	list := map[string][]T{}
	if len(items) > 0 {
		list[noun] = items
	}
	return c.Reply(http.StatusOK, map[string]map[string][]T{noun + "s": list})
}

func nodeApplications(c *gateway.Call, n *api.Node) error {
	type application struct {
		ID         string   `json:"id"`
		State      string   `json:"state"`
		Containers []string `json:"containerids"`
	}
	var apps []*application
	byID := map[string]*application{}
	for _, container := range n.GetContainers() {
		id := applicationOf(container.GetId())
		if byID[id] == nil {
			byID[id] = &application{ID: id, State: "RUNNING"}
			apps = append(apps, byID[id])
		}
		byID[id].Containers = append(byID[id].Containers, container.GetId())
	}
	return replyWith(c, "app", apps, func(a *application) string { return a.ID })
}

func nodeContainers(c *gateway.Call, n *api.Node) error {
	if _, err := api.ParseContainerID(c.Var("id")); err != nil && c.Var("id") != "" {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	type container struct {
		ID       string `json:"id"`
		State    string `json:"state"`
		ExitCode int    `json:"exitCode"`
		NodeID   string `json:"nodeId"`
		MemoryMB int64  `json:"totalMemoryNeededMB"`
		Cores    int64  `json:"totalVCoresNeeded"`
	}
	states := map[api.ContainerState]string{
		api.ContainerState_CONTAINER_STATE_ALLOCATED: "NEW", api.ContainerState_CONTAINER_STATE_RUNNING: "RUNNING",
		api.ContainerState_CONTAINER_STATE_STOPPING: "KILLING",
	}
	var containers []container
	for _, live := range n.GetContainers() {
		containers = append(containers, container{
			live.GetId(), states[live.GetState()], stillRunning, live.GetNodeId(), live.GetSize().GetMemoryBytes() / units.MiB, live.GetSize().GetCores(),
		})
	}
	return replyWith(c, "container", containers, func(c container) string { return c.ID })
}

func containerLogs(c *gateway.Call, _ *api.Node) error {
	if _, err := api.ParseContainerID(c.Var("id")); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	selection := applogs.Selection{Application: applicationOf(c.Var("id")), Container: c.Var("id")}
	if stream, one := map[string]api.LogStream{"stdout": api.LogStream_LOG_STREAM_STDOUT, "stderr": api.LogStream_LOG_STREAM_STDERR}[c.Var("stream")]; one {
		selection.Stream = &stream
	}
	return applogs.Show(c.Context(), c.Cluster, selection, c.Stream("text/plain; charset=utf-8"))
}

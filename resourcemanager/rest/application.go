package rest

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/applogs"
	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/hadoop"
)

type application struct {
	ID                string  `json:"id"`
	User              string  `json:"user"`
	Name              string  `json:"name"`
	Queue             string  `json:"queue"`
	State             string  `json:"state"`
	FinalStatus       string  `json:"finalStatus"`
	Progress          float64 `json:"progress"`
	TrackingUI        string  `json:"trackingUI"`
	TrackingURL       string  `json:"trackingUrl"`
	Diagnostics       string  `json:"diagnostics"`
	ClusterID         int64   `json:"clusterId"`
	Type              string  `json:"applicationType"`
	Tags              string  `json:"applicationTags"`
	Priority          int32   `json:"priority"`
	StartedTime       int64   `json:"startedTime"`
	LaunchTime        int64   `json:"launchTime"`
	FinishedTime      int64   `json:"finishedTime"`
	ElapsedTime       int64   `json:"elapsedTime"`
	MasterLogs        string  `json:"amContainerLogs,omitempty"`
	AllocatedMB       int64   `json:"allocatedMB"`
	AllocatedCores    int64   `json:"allocatedVCores"`
	RunningContainers int32   `json:"runningContainers"`
	MemorySeconds     int64   `json:"memorySeconds"`
	CoreSeconds       int64   `json:"vcoreSeconds"`
	Unmanaged         bool    `json:"unmanagedApplication"`
	OfQueue           float64 `json:"queueUsagePercentage"`
	OfCluster         float64 `json:"clusterUsagePercentage"`
	// MasterHTTP costs a call, so listings lack it.
	MasterHTTP string `json:"amHostHttpAddress,omitempty"`

	// Bobbin's own.
	ExitCode          *int32              `json:"exitCode,omitempty"`
	WaitingReason     string              `json:"waitingReason,omitempty"`
	PendingContainers int64               `json:"pendingContainers"`
	Stages            []describe.Progress `json:"stages,omitempty"`
}

func newApplication(r *http.Request, a *api.Application, queues []*api.QueueStatus) application {
	id, _ := api.ParseApplicationID(a.Id)
	described := describe.NewApplication(a)
	app := application{
		ID: a.Id, User: a.User, Name: a.Name, Queue: hadoop.QueuePath(a.Queue), State: a.State.Text(), FinalStatus: a.FinalStatus.Text(),
		Progress: 100 * hadoop.Progress(a), TrackingUI: "UNASSIGNED", TrackingURL: origin(r) + "/proxy/" + a.Id + "/", Diagnostics: a.Diagnostics,
		ClusterID: id.Cluster, Type: a.Type, Tags: strings.Join(a.Tags, ","), Priority: a.Priority,
		StartedTime: a.SubmittedMs, LaunchTime: a.StartedMs, FinishedTime: a.FinishedMs,
		ElapsedTime: cmp.Or(a.FinishedMs, time.Now().UnixMilli()) - a.SubmittedMs,
		AllocatedMB: mebibytes(a.Allocated), AllocatedCores: a.Allocated.GetCores(), RunningContainers: a.LiveContainers,
		MemorySeconds: int64(a.Usage.GetMemoryMibSeconds()), CoreSeconds: int64(a.Usage.GetCoreSeconds()), Unmanaged: a.Unmanaged,
		ExitCode: described.ExitCode, WaitingReason: cmp.Or(a.WaitingReason, a.Progress.GetWaitingReason()),
		PendingContainers: a.PendingContainers, Stages: described.Progress,
	}
	app.OfQueue, app.OfCluster = hadoop.Percentages(a, queues)
	if master := a.LastAttempt().GetMasterContainerId(); master != "" {
		app.MasterLogs = logsLink(r, a.Id, master)
	}
	if a.State.Ended() {
		app.TrackingUI, app.AllocatedMB, app.AllocatedCores, app.RunningContainers = "History", -1, -1, -1
	} else if a.TrackingUrl != "" {
		app.TrackingUI = "ApplicationMaster"
	}
	return app
}

func mebibytes(r *api.Resources) int64 { return r.GetMemoryBytes() / units.MiB }

func logsLink(r *http.Request, application, container string) string {
	return origin(r) + Root + "/apps/" + application + "/logs?container=" + container
}

func applicationID(c *gateway.Call) (string, error) {
	if _, err := api.ParseApplicationID(c.Var("id")); err != nil {
		return "", status.Error(codes.InvalidArgument, err.Error())
	}
	return c.Var("id"), nil
}

func find(c *gateway.Call, request *api.GetApplicationRequest) (_ *api.Application, err error) {
	if request.ApplicationId, err = applicationID(c); err != nil {
		return nil, err
	}
	return api.NewApplicationsClient(c.Cluster.Leader()).GetApplication(c.Context(), request)
}

// view makes the handler of a call that shows some part of an application.
func view[T any](withContainers bool, part func(*gateway.Call, *api.Application) T) gateway.Handler {
	return func(c *gateway.Call) error {
		app, err := find(c, &api.GetApplicationRequest{WithContainers: withContainers})
		if err != nil {
			return err
		}
		return c.Reply(http.StatusOK, part(c, app))
	}
}

func getApplication(c *gateway.Call) error {
	found, err := find(c, &api.GetApplicationRequest{})
	if err != nil {
		return err
	}
	queues, err := c.Cluster.Queues(c.Context())
	if err != nil {
		return err
	}
	app := newApplication(c.Request, found, queues)
	app.MasterHTTP = masterHTTP(c, found.LastAttempt())
	return c.Reply(http.StatusOK, wrap("app", app))
}

// masterHTTP is the web address of an attempt's node. There is none before it is placed, or once the node is forgotten.
func masterHTTP(c *gateway.Call, t *api.Attempt) string {
	if t.GetNodeId() == "" {
		return ""
	}
	n, _ := c.Cluster.NodeStatus(c.Context(), t.GetNodeId())
	return n.GetInfo().GetHttpAddress()
}

var (
	getState = view(false, func(_ *gateway.Call, a *api.Application) map[string]string { return wrap("state", a.State.Text()) })
	getQueue = view(false, func(_ *gateway.Call, a *api.Application) map[string]string {
		return wrap("queue", hadoop.QueuePath(a.Queue))
	})
	getPriority = view(false, func(_ *gateway.Call, a *api.Application) map[string]int32 { return wrap("priority", a.Priority) })
	containers  = view(true, func(_ *gateway.Call, a *api.Application) map[string][]describe.Container {
		return wrap("containers", describe.Each(a.Containers, describe.NewContainer))
	})
	attempts = view(false, func(c *gateway.Call, a *api.Application) map[string]map[string][]attempt {
		return wrapList("appAttempts", "appAttempt", describe.Each(a.Attempts, func(t *api.Attempt) attempt { return newAttempt(c, a, t) }))
	})
)

type attempt struct {
	ID           int32  `json:"id"`
	AttemptID    string `json:"appAttemptId"`
	StartTime    int64  `json:"startTime"`
	FinishedTime int64  `json:"finishedTime"`
	ContainerID  string `json:"containerId"`
	NodeID       string `json:"nodeId"`
	NodeHTTP     string `json:"nodeHttpAddress"`
	State        string `json:"appAttemptState"`
	LogsLink     string `json:"logsLink"`
	Diagnostics  string `json:"diagnostics,omitempty"`
}

func newAttempt(c *gateway.Call, a *api.Application, t *api.Attempt) attempt {
	id, _ := api.ParseApplicationID(a.Id)
	described := attempt{
		ID: t.Number, AttemptID: api.AttemptID{Application: id, Number: uint32(t.Number)}.String(),
		StartTime: t.StartedMs, FinishedTime: t.FinishedMs, ContainerID: t.MasterContainerId, NodeID: t.NodeId, Diagnostics: t.Diagnostics,
		NodeHTTP: masterHTTP(c, t), State: hadoop.AttemptState(a, t).String(),
	}
	if t.MasterContainerId != "" {
		described.LogsLink = logsLink(c.Request, a.Id, t.MasterContainerId)
	}
	return described
}

func why(c *gateway.Call) error {
	app, err := find(c, &api.GetApplicationRequest{WithContainers: true})
	if err != nil {
		return err
	}
	var nodes []*api.Node
	if app.WaitingReason != "" {
		if nodes, err = c.Cluster.Nodes(c.Context()); err != nil {
			return err
		}
	}
	return c.Reply(http.StatusOK, wrap("why", describe.Why(app, nodes, time.Now())))
}

// events sends the whole log of an application that has ended, and the recent part of one that runs.
func events(c *gateway.Call) error {
	app, err := find(c, &api.GetApplicationRequest{WithRecentEvents: true})
	if err != nil {
		return err
	}
	out := c.Stream("application/jsonl")
	if app.EventLogSha256 != "" {
		return c.Cluster.Download(c.Context(), app.User, app.EventLogSha256, out)
	}
	if len(app.RecentEvents) > 0 {
		c.Writer.Header().Set("Content-Encoding", "gzip")
	}
	_, err = out.Write(app.RecentEvents)
	return err
}

func logs(c *gateway.Call) error {
	id, err := applicationID(c)
	if err != nil {
		return err
	}
	selection := applogs.Selection{Application: id, Container: c.Query("container"), Follow: c.Query("follow") == "true"}
	if name := c.Query("stream"); name != "" {
		stream, known := api.LogStream_value["LOG_STREAM_"+strings.ToUpper(name)]
		if !known {
			return status.Errorf(codes.InvalidArgument, "stream is stdout or stderr, not %q", name)
		}
		selection.Stream = new(api.LogStream(stream))
	}
	return applogs.Show(c.Context(), c.Cluster, selection, c.Stream("text/plain; charset=utf-8"))
}

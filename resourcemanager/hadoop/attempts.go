package hadoop

import (
	"cmp"
	"context"
	"net"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func (d *Door) attemptReport(app *api.Application, attempt *api.Attempt) *yarnpb.AttemptReport {
	id, _ := api.ParseApplicationID(app.GetId())
	report := &yarnpb.AttemptReport{
		Id:   yarnpb.NewAttemptID(api.AttemptID{Application: id, Number: uint32(attempt.GetNumber())}),
		Host: new(unknown), Port: new(int32(-1)), State: AttemptState(app, attempt).Enum(), Master: yarnpb.NewContainerID(attempt.GetMasterContainerId()),
		TrackingUrl: new(d.config.ProxyURL(app.GetId())), OriginalTrackingUrl: new(cmp.Or(attempt.GetTrackingUrl(), unknown)),
		Diagnostics: &attempt.Diagnostics, Started: &attempt.StartedMs, Finished: &attempt.FinishedMs,
	}
	if attempt.GetHost() != "" {
		report.Host, report.Port = &attempt.Host, &attempt.RpcPort
	}
	if attempt == app.LastAttempt() && app.GetState().Ended() {
		report.Diagnostics, report.OriginalTrackingUrl = &app.Diagnostics, new(cmp.Or(app.GetTrackingUrl(), unknown))
	}
	return report
}

// AttemptState is YARN's state of one of an application's attempts.
func AttemptState(app *api.Application, attempt *api.Attempt) yarnpb.AttemptReport_State {
	switch {
	case attempt != app.LastAttempt():
		return yarnpb.AttemptReport_FAILED
	case app.GetState().Ended():
		return yarnpb.AttemptReport_State(yarnpb.AttemptReport_State_value[applicationState(app).String()])
	case attempt.GetRegistered():
		return yarnpb.AttemptReport_RUNNING
	case attempt.GetMasterContainerId() != "" || app.GetUnmanaged():
		return yarnpb.AttemptReport_LAUNCHED
	default:
		return yarnpb.AttemptReport_SCHEDULED
	}
}

func (d *Door) attempts(ctx context.Context, request *yarnpb.ApplicationRequest) (*yarnpb.AttemptsReply, error) {
	app, err := d.find(ctx, request.GetApplication(), false)
	reply := new(yarnpb.AttemptsReply)
	for _, attempt := range app.GetAttempts() {
		reply.Reports = append(reply.Reports, d.attemptReport(app, attempt))
	}
	return reply, err
}

func (d *Door) findAttempt(ctx context.Context, id *yarnpb.AttemptID, withContainers bool) (*api.Application, *api.Attempt, error) {
	app, err := d.find(ctx, id.GetApplication(), withContainers)
	if err != nil {
		return nil, nil, err
	}
	at := slices.IndexFunc(app.GetAttempts(), func(attempt *api.Attempt) bool { return attempt.GetNumber() == id.GetNumber() })
	if at < 0 {
		return nil, nil, hadoopipc.Throw(attemptNotFound, "this cluster has no %s", id.Native())
	}
	return app, app.Attempts[at], nil
}

func (d *Door) attempt(ctx context.Context, request *yarnpb.AttemptRequest) (*yarnpb.AttemptReply, error) {
	app, attempt, err := d.findAttempt(ctx, request.GetAttempt(), false)
	if err != nil {
		return nil, err
	}
	return &yarnpb.AttemptReply{Report: d.attemptReport(app, attempt)}, nil
}

// containerReports describes those of an attempt's containers that match.
func (d *Door) containerReports(ctx context.Context, id *yarnpb.AttemptID, matches func(*api.Container) bool) (reports []*yarnpb.ContainerReport, err error) {
	app, _, err := d.findAttempt(ctx, id, true)
	if err != nil {
		return nil, err
	}
	nodes, err := d.allNodes(ctx)
	for _, c := range app.GetContainers() {
		status := yarnpb.NewContainerStatus(c.GetId(), c.GetExit())
		if status.GetId().GetAttempt().GetNumber() != id.GetNumber() || !matches(c) {
			continue
		}
		var node *api.NodeInfo
		if at, found := slices.BinarySearchFunc(nodes, c.GetNodeId(), func(n *api.Node, id string) int { return cmp.Compare(n.GetInfo().GetId(), id) }); found {
			node = nodes[at].GetInfo()
		}
		web := webURL(node.GetHttpAddress())
		report := &yarnpb.ContainerReport{
			Id: status.Id, State: status.State, Diagnostics: status.Diagnostics, Size: yarnpb.NewResource(c.GetSize()),
			Priority: yarnpb.NewPriority(0), ExecutionType: new(int32(1)), Created: &c.GrantedMs, Finished: &c.FinishedMs,
			Node: nodeID(node), NodeHttp: &web, LogUrl: new(web + "/node/containerlogs/" + c.GetId() + "/" + app.GetUser()),
		}
		if c.GetExit() != nil {
			report.ExitStatus = status.ExitStatus
		}
		reports = append(reports, report)
	}
	return reports, err
}

func (d *Door) containers(ctx context.Context, request *yarnpb.AttemptRequest) (*yarnpb.ContainersReply, error) {
	reports, err := d.containerReports(ctx, request.GetAttempt(), func(c *api.Container) bool { return c.GetExit() == nil })
	return &yarnpb.ContainersReply{Reports: reports}, err
}

func (d *Door) container(ctx context.Context, request *yarnpb.ContainerRequest) (*yarnpb.ContainerReply, error) {
	id := request.GetContainer().Native().String()
	reports, err := d.containerReports(ctx, request.GetContainer().GetAttempt(), func(c *api.Container) bool { return c.GetId() == id })
	if err != nil {
		return nil, err
	} else if len(reports) == 0 {
		return nil, hadoopipc.Throw(containerNotFound, "this cluster has no %s, or no longer remembers it", id)
	}
	return &yarnpb.ContainerReply{Report: reports[0]}, nil
}

// webURL follows the rule that a daemon speaks TLS unless it is on loopback.
func webURL(address string) string {
	if host, _, _ := net.SplitHostPort(address); host == "localhost" || net.ParseIP(host).IsLoopback() {
		return "http://" + address
	}
	return "https://" + address
}

package hadoop

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

// unknown is YARN's word for a host or a page that there is not.
const unknown = "N/A"

func (d *Door) find(ctx context.Context, id *yarnpb.ApplicationID, withContainers bool) (*api.Application, error) {
	return d.config.Service.GetApplication(ctx, &api.GetApplicationRequest{ApplicationId: id.Native().String(), WithContainers: withContainers})
}

func (d *Door) application(ctx context.Context, request *yarnpb.ApplicationRequest) (*yarnpb.ApplicationReply, error) {
	app, err := d.find(ctx, request.GetApplication(), false)
	if err != nil {
		return nil, err
	}
	cluster, err := d.overview.get(ctx)
	if err != nil {
		return nil, err
	}
	report := d.applicationReport(app, cluster)
	// Only a YARN client's own unmanaged master has no other way to its token.
	if caller := auth.FromContext(ctx); app.GetUnmanaged() && !app.GetState().Ended() && caller.Name == app.GetUser() && slices.Contains(app.GetLabels(), yarnpb.Service) {
		bearer := d.config.AttemptToken(app.GetUser(), report.GetAttempt().Native().String())
		report.MasterToken, err = hadoopipc.DeriveFromBearer(yarnpb.MasterTokenKind, bearer)
	}
	return &yarnpb.ApplicationReply{Report: report}, err
}

// applicationState is YARN's state of an application. There, one whose master reported its end
// has FINISHED, even if it failed.
func applicationState(app *api.Application) yarnpb.ApplicationState {
	if app.GetFinishedByMaster() {
		return yarnpb.ApplicationState_FINISHED
	}
	return yarnpb.ApplicationState(yarnpb.ApplicationState_value[app.GetState().Text()])
}

// QueuePath is YARN's full name for a queue.
func QueuePath(name string) string {
	if name == scheduler.RootQueue {
		return name
	}
	return scheduler.RootQueue + "." + name
}

func (d *Door) applicationReport(app *api.Application, cluster *overview) *yarnpb.ApplicationReport {
	id, _ := api.ParseApplicationID(app.GetId())
	attempt := d.attemptReport(app, app.LastAttempt())
	own := slices.DeleteFunc(slices.Clone(app.GetLabels()), func(label string) bool { return label == yarnpb.Service })
	label := strings.Join(own, ",")
	return &yarnpb.ApplicationReport{
		Id: yarnpb.NewApplicationID(id), User: &app.User, Queue: new(QueuePath(app.GetQueue())), Name: &app.Name, Type: &app.Type, Tags: app.GetTags(),
		State: applicationState(app).Enum(), FinalStatus: yarnpb.FinalStatus(app.GetFinalStatus()).Enum(),
		Diagnostics: new(cmp.Or(app.GetDiagnostics(), app.GetWaitingReason())), Progress: new(float32(Progress(app))),
		Attempt: attempt.Id, Host: attempt.Host, Port: attempt.Port, TrackingUrl: attempt.TrackingUrl, OriginalTrackingUrl: attempt.OriginalTrackingUrl,
		Submitted: &app.SubmittedMs, Started: &app.SubmittedMs, Launched: &app.StartedMs, Finished: &app.FinishedMs,
		Unmanaged: &app.Unmanaged, Priority: yarnpb.NewPriority(app.GetPriority()), LogAggregation: new(int32(1)),
		Label: new(cmp.Or(label, "<Not set>")), MasterLabel: new(cmp.Or(label, "<DEFAULT_PARTITION>")),
		Usage: usageReport(app, cluster.queues.all), Timeouts: []*yarnpb.ApplicationReport_TimeoutEntry{{Kind: new(int32(lifetimeKind)), Timeout: lifetimeReport(app)}},
	}
}

// Progress is from 0 to 1.
func Progress(app *api.Application) float64 {
	if applicationState(app) == yarnpb.ApplicationState_FINISHED {
		return 1
	}
	var done, total int64
	for _, item := range app.GetProgress().GetItems() {
		done, total = done+item.GetDone(), total+item.GetTotal()
	}
	return float64(done) / float64(max(total, 1))
}

// Percentages says how much an application has of its queue's guarantee, and of the cluster.
// The queues are all of them, the root first.
func Percentages(app *api.Application, queues []*api.QueueStatus) (ofQueue, ofCluster float64) {
	used, all := app.GetAllocated(), queues[0].GetMaximum()
	ofCluster = 100 * max(float64(used.GetCores())/float64(max(all.GetCores(), 1)), float64(used.GetMemoryBytes())/float64(max(all.GetMemoryBytes(), 1)))
	for _, q := range queues {
		if q.GetName() == app.GetQueue() && q.GetGuaranteeShare() > 0 {
			ofQueue = ofCluster / q.GetGuaranteeShare()
		}
	}
	return ofQueue, ofCluster
}

func usageReport(app *api.Application, queues []*api.QueueStatus) *yarnpb.ApplicationReport_Usage {
	seconds := func(memory, cores float64) []*yarnpb.ApplicationReport_Usage_Seconds {
		return []*yarnpb.ApplicationReport_Usage_Seconds{
			{Resource: new(yarnpb.MemoryName), Value: new(int64(memory))}, {Resource: new(yarnpb.CoresName), Value: new(int64(cores))},
		}
	}
	spent, used := seconds(app.GetUsage().GetMemoryMibSeconds(), app.GetUsage().GetCoreSeconds()), yarnpb.NewResource(app.GetAllocated())
	ofQueue, ofCluster := Percentages(app, queues)
	usage := &yarnpb.ApplicationReport_Usage{
		PercentOfQueue: new(float32(ofQueue)), PercentOfCluster: new(float32(ofCluster)),
		Containers: &app.LiveContainers, Used: used, Needed: used, ReservedContainers: new(int32(0)), Reserved: yarnpb.NewResource(nil),
		MemorySeconds: spent[0].Value, CoreSeconds: spent[1].Value, Seconds: spent, PreemptedSeconds: seconds(0, 0),
	}
	if app.GetState().Ended() {
		none := &yarnpb.Resource{MemoryMib: new(int64(-1)), Cores: new(int32(-1))}
		usage.Containers, usage.ReservedContainers, usage.Used, usage.Reserved, usage.Needed = none.Cores, none.Cores, none, none, none
	}
	return usage
}

func lifetimeReport(app *api.Application) *yarnpb.ApplicationReport_Timeout {
	expires, remaining := "UNLIMITED", int64(-1)
	if app.GetLifetimeMs() > 0 {
		expiry := time.UnixMilli(app.GetSubmittedMs() + app.GetLifetimeMs())
		if expires, remaining = expiry.Format(timeLayout), max(0, int64(time.Until(expiry).Seconds())); app.GetState().Ended() {
			remaining = 0
		}
	}
	return &yarnpb.ApplicationReport_Timeout{Kind: new(int32(lifetimeKind)), Expires: &expires, RemainingSeconds: &remaining}
}

func (d *Door) applications(ctx context.Context, filter *yarnpb.ApplicationsRequest) (*yarnpb.ApplicationsReply, error) {
	reply, page := new(yarnpb.ApplicationsReply), new(api.ListApplicationsRequest)
	if filter.GetScope() == yarnpb.ApplicationsRequest_OWN {
		page.User = auth.FromContext(ctx).Name
	}
	cluster, err := d.overview.get(ctx)
	if err != nil {
		return nil, err
	}
	for {
		listed, err := d.config.Service.ListApplications(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, app := range listed.GetApplications() {
			if int64(len(reply.Reports)) >= filter.GetLimit() {
				return reply, nil
			} else if passes(app, filter) {
				reply.Reports = append(reply.Reports, d.applicationReport(app, cluster))
			}
		}
		if page.Page = listed.GetNextPage(); page.Page == "" {
			return reply, nil
		}
	}
}

// allows reports whether a filter's list is empty or has a match.
func allows[T any](list []T, matches func(T) bool) bool {
	return len(list) == 0 || slices.ContainsFunc(list, matches)
}

func passes(app *api.Application, f *yarnpb.ApplicationsRequest) bool {
	return allows(f.GetTypes(), func(kind string) bool { return strings.EqualFold(kind, app.GetType()) }) &&
		allows(f.GetStates(), func(state yarnpb.ApplicationState) bool { return state == applicationState(app) }) &&
		allows(f.GetUsers(), func(user string) bool { return user == app.GetUser() }) &&
		allows(f.GetTags(), func(tag string) bool { return slices.Contains(app.GetTags(), tag) }) &&
		allows(f.GetQueues(), func(queue string) bool { return strings.Contains("."+QueuePath(app.GetQueue())+".", "."+queue+".") }) &&
		(f.Name == nil || f.GetName() == app.GetName()) &&
		f.GetStartedFrom() <= app.GetSubmittedMs() && app.GetSubmittedMs() <= f.GetStartedTo() &&
		f.GetFinishedFrom() <= app.GetFinishedMs() && app.GetFinishedMs() <= f.GetFinishedTo()
}

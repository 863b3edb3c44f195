package hadoop

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/hadoopconf"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/audit"
	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/service"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

const (
	// lifetimeKind is the one kind of timeout.
	lifetimeKind = 1
	timeLayout   = "2006-01-02T15:04:05.000-0700"
	maxAttempts  = 100
)

func (d *Door) largest(ctx context.Context, queue string) (*api.Resources, error) {
	return service.Read(ctx, d.config.Service, func(l *leader.Leader) (*api.Resources, error) { return l.Largest(queue) })
}

func (d *Door) newApplication(ctx context.Context, _ *yarnpb.Empty) (*yarnpb.NewApplicationReply, error) {
	reserved, err := d.config.Service.ReserveApplication(ctx, &api.ReserveApplicationRequest{})
	if err != nil {
		return nil, err
	}
	largest, err := d.largest(ctx, "")
	id, _ := api.ParseApplicationID(reserved.GetApplicationId())
	return &yarnpb.NewApplicationReply{Application: yarnpb.NewApplicationID(id), Largest: yarnpb.NewResource(largest)}, err
}

func (d *Door) submit(ctx context.Context, request *yarnpb.SubmitRequest) (*yarnpb.Empty, error) {
	managers, err := d.managers.get(ctx)
	if err != nil {
		return nil, err
	}
	spec, err := Spec(request.GetSubmission(), managers)
	if err != nil {
		return nil, err
	}
	id := request.GetSubmission().GetApplication().Native().String()
	_, err = audit.Call(ctx, d.config.Audit, d.config.Service.Submit, &api.SubmitRequest{ApplicationId: id, Spec: spec})
	if status.Code(err) == codes.InvalidArgument {
		if largest, _ := d.largest(ctx, spec.GetQueue()); largest != nil && !spec.GetMaster().GetSize().FitsIn(largest) {
			return nil, hadoopipc.Throw(invalidAsk, "%s", status.Convert(err).Message())
		}
	}
	return &yarnpb.Empty{}, err
}

// Spec translates a submission, for a cluster of these managers.
func Spec(s *yarnpb.Submission, managers []*api.Manager) (*api.ApplicationSpec, error) {
	spec := &api.ApplicationSpec{
		Name: s.GetName(), Type: s.GetType(), Priority: s.GetPriority().GetValue(), Tags: s.GetTags(),
		MaxAttempts: max(0, min(s.GetMaxAttempts(), maxAttempts)), Labels: labels(s.GetLabel()),
	}
	// Clients send "default" when the user has named no queue, so it is left to the rules, as in YARN.
	if s.GetQueue() != scheduler.DefaultQueue {
		spec.Queue = s.GetQueue()
	}
	for _, timeout := range s.GetTimeouts() {
		if timeout.GetKind() == lifetimeKind && timeout.GetSeconds() > 0 {
			spec.LifetimeMs = min(timeout.GetSeconds(), 1<<31) * 1000
		}
	}
	launch := &yarnpb.Launch{Context: s.GetMaster()}
	if managers = hadoopconf.Reachable(managers); len(managers) > 0 {
		spec.Labels = append(spec.Labels, yarnpb.Service)
		site := hadoopconf.Site(managers)
		for _, name := range slices.Sorted(maps.Keys(site)) {
			launch.Configuration = append(launch.Configuration, &yarnpb.Pair{Key: &name, Value: new(site[name])})
		}
	}
	if s.GetUnmanaged() {
		return spec, nil
	}
	size := s.GetMasterSize()
	for _, request := range s.GetMasterRequests() {
		size, spec.MasterLabels = request.GetSize(), labels(request.GetLabel())
		if request.GetPlace() == anywhere {
			break
		}
	}
	if size == nil {
		return nil, hadoopipc.Throw(invalidAsk, "the submission gives no size for its master")
	}
	spec.Master = &api.ContainerTemplate{Size: containerSize(size), Launch: launch.Spec()}
	spec.Master.Launch.Env = map[string]string{yarnpb.SubmitTimeVariable: strconv.FormatInt(time.Now().UnixMilli(), 10)}
	return spec, s.GetMaster().Check()
}

func labels(expression string) []string {
	if expression == "" {
		return nil
	}
	return []string{expression}
}

// containerSize gives what is left at zero YARN's least amount. Nothing else is rounded up.
func containerSize(resource *yarnpb.Resource) *api.Resources {
	size := resource.Native()
	size.Cores, size.MemoryBytes = cmp.Or(size.Cores, 1), cmp.Or(size.MemoryBytes, units.GiB)
	return size
}

func (d *Door) kill(ctx context.Context, request *yarnpb.ApplicationRequest) (*yarnpb.Done, error) {
	_, err := audit.Call(ctx, d.config.Audit, d.config.Service.KillApplication, &api.KillApplicationRequest{
		ApplicationId: request.GetApplication().Native().String(), Reason: api.ClipDiagnostics(request.GetArgument()),
	})
	return &yarnpb.Done{Done: new(true)}, err
}

func (d *Door) update(ctx context.Context, id *yarnpb.ApplicationID, change *api.UpdateApplicationRequest) (*api.Application, error) {
	change.ApplicationId = id.Native().String()
	return audit.Call(ctx, d.config.Audit, d.config.Service.UpdateApplication, change)
}

func (d *Door) move(ctx context.Context, request *yarnpb.ApplicationRequest) (*yarnpb.Empty, error) {
	_, err := d.update(ctx, request.GetApplication(), &api.UpdateApplicationRequest{Queue: new(request.GetArgument())})
	return &yarnpb.Empty{}, err
}

// updateUnlessEnded returns an application that has ended as it is, as YARN does.
func (d *Door) updateUnlessEnded(ctx context.Context, id *yarnpb.ApplicationID, change *api.UpdateApplicationRequest) (*api.Application, error) {
	app, err := d.update(ctx, id, change)
	if err != nil {
		if app, _ := d.find(ctx, id, false); app.GetState().Ended() {
			return app, nil
		}
	}
	return app, err
}

func (d *Door) setPriority(ctx context.Context, request *yarnpb.PriorityRequest) (*yarnpb.PriorityReply, error) {
	app, err := d.updateUnlessEnded(ctx, request.GetApplication(), &api.UpdateApplicationRequest{Priority: new(request.GetPriority().GetValue())})
	return &yarnpb.PriorityReply{Priority: yarnpb.NewPriority(app.GetPriority())}, err
}

func (d *Door) setLifetime(ctx context.Context, request *yarnpb.TimeoutsRequest) (*yarnpb.TimeoutsReply, error) {
	app, err := d.find(ctx, request.GetApplication(), false)
	if err != nil {
		return nil, err
	}
	if len(request.GetExpiries()) != 1 {
		return nil, yarnpb.Refuse("an application has one timeout, its lifetime")
	}
	text := request.GetExpiries()[0].GetTime()
	expiry, err := time.Parse(timeLayout, text)
	if err != nil || expiry.Before(time.Now()) {
		return nil, yarnpb.Refuse("the expiry %.80q must be a time to come, in the form %s", text, time.Now().Format(timeLayout))
	}
	_, err = d.updateUnlessEnded(ctx, request.GetApplication(), &api.UpdateApplicationRequest{LifetimeMs: new(expiry.UnixMilli() - app.GetSubmittedMs())})
	return &yarnpb.TimeoutsReply{Expiries: request.GetExpiries()}, err
}

// signals are Linux's numbers.
var signals = map[yarnpb.ContainerRequest_Signal]int32{
	yarnpb.ContainerRequest_THREAD_DUMP: 3, yarnpb.ContainerRequest_TERMINATE: 15, yarnpb.ContainerRequest_KILL: 9,
}

func (d *Door) signal(ctx context.Context, request *yarnpb.ContainerRequest) (*yarnpb.Empty, error) {
	_, err := audit.Call(ctx, d.config.Audit, d.config.Service.SignalContainer, &api.ContainerSignal{
		ContainerId: request.GetContainer().Native().String(), Signal: signals[request.GetSignal()],
	})
	if status.Code(err) == codes.NotFound {
		err = yarnpb.Refuse("%s", status.Convert(err).Message())
	}
	return &yarnpb.Empty{}, err
}

package hadoop

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

// allNodes lists the nodes in order of id.
func (d *Door) allNodes(ctx context.Context) (nodes []*api.Node, err error) {
	for page := new(api.ListNodesRequest); ; {
		listed, err := d.config.Service.ListNodes(ctx, page)
		if nodes, page.Page = append(nodes, listed.GetNodes()...), listed.GetNextPage(); page.Page == "" {
			return nodes, err
		}
	}
}

func nodeID(info *api.NodeInfo) *yarnpb.NodeID {
	return yarnpb.NewNodeID(cmp.Or(info.GetHadoopAddress(), info.GetRpcAddress()))
}

// A node that is only out of touch still runs, as it would in YARN.
var nodeStates = map[api.NodeState]yarnpb.NodeState{
	api.NodeState_NODE_STATE_RUNNING:      yarnpb.NodeState_NODE_RUNNING,
	api.NodeState_NODE_STATE_DISCONNECTED: yarnpb.NodeState_NODE_RUNNING,
	api.NodeState_NODE_STATE_UNHEALTHY:    yarnpb.NodeState_NODE_UNHEALTHY,
	api.NodeState_NODE_STATE_DRAINING:     yarnpb.NodeState_NODE_DECOMMISSIONING,
	api.NodeState_NODE_STATE_DRAINED:      yarnpb.NodeState_NODE_DECOMMISSIONED,
	api.NodeState_NODE_STATE_LOST:         yarnpb.NodeState_NODE_LOST,
}

// NodeState is YARN's name for a node's state.
func NodeState(state api.NodeState) string {
	return strings.TrimPrefix(nodeStates[state].String(), "NODE_")
}

// nodes reports on those that have a Hadoop port, since no other can serve the caller.
func (d *Door) nodes(ctx context.Context, request *yarnpb.NodesRequest) (*yarnpb.NodesReply, error) {
	nodes, err := d.allNodes(ctx)
	reply := new(yarnpb.NodesReply)
	for _, n := range nodes {
		info, state := n.GetInfo(), nodeStates[n.GetState()]
		if info.GetHadoopAddress() == "" || !allows(request.GetStates(), func(wanted yarnpb.NodeState) bool { return wanted == state }) {
			continue
		}
		reply.Reports = append(reply.Reports, &yarnpb.NodeReport{
			Id: nodeID(info), Http: &info.HttpAddress, Rack: &info.Rack, State: &state, Health: new(n.GetHealth().GetProblem()), LastHeard: &n.LastHeardMs,
			Capacity: yarnpb.NewResource(info.GetCapacity()), Used: yarnpb.NewResource(n.GetAllocated()), Containers: &n.LiveContainers,
			Labels: slices.DeleteFunc(slices.Clone(info.GetLabels()), func(label string) bool { return label == yarnpb.Service }),
		})
	}
	return reply, err
}

func (d *Door) metrics(ctx context.Context, _ *yarnpb.Empty) (*yarnpb.MetricsReply, error) {
	nodes, err := d.nodes(ctx, nil)
	count := map[yarnpb.NodeState]int32{}
	for _, n := range nodes.GetReports() {
		count[n.GetState()]++
	}
	active, unhealthy, leaving := count[yarnpb.NodeState_NODE_RUNNING], count[yarnpb.NodeState_NODE_UNHEALTHY], count[yarnpb.NodeState_NODE_DECOMMISSIONING]
	return &yarnpb.MetricsReply{Metrics: &yarnpb.ClusterMetrics{
		Nodes: new(active + unhealthy + leaving), Active: &active, Unhealthy: &unhealthy, Decommissioning: &leaving,
		Decommissioned: new(count[yarnpb.NodeState_NODE_DECOMMISSIONED]), Lost: new(count[yarnpb.NodeState_NODE_LOST]),
	}}, err
}

func (d *Door) labels(ctx context.Context, _ *yarnpb.Empty) (*yarnpb.LabelsReply, error) {
	nodes, err := d.nodes(ctx, nil)
	var names []string
	for _, n := range nodes.GetReports() {
		names = append(names, n.GetLabels()...)
	}
	slices.Sort(names)
	reply := new(yarnpb.LabelsReply)
	for _, name := range slices.Compact(names) {
		reply.Labels = append(reply.Labels, &yarnpb.LabelsReply_Label{Name: &name, Exclusive: new(false)})
	}
	return reply, err
}

// queueTree holds every queue by YARN's path, parents first.
type queueTree struct {
	all    []*api.QueueStatus
	byPath map[string]*api.QueueStatus
}

func (d *Door) queueTree(ctx context.Context) (queueTree, error) {
	listed, err := d.config.Service.ListQueues(ctx, &api.ListQueuesRequest{})
	tree := queueTree{listed.GetQueues(), map[string]*api.QueueStatus{}}
	for _, q := range tree.all {
		tree.byPath[QueuePath(q.GetName())] = q
	}
	return tree, err
}

// headroom is what a queue could still have now.
func (t queueTree) headroom(q *api.QueueStatus) *api.Resources {
	root := t.byPath[scheduler.RootQueue]
	allowed, free := q.GetMaximum().Minus(q.GetUsed()), root.GetMaximum().Minus(root.GetUsed())
	return api.NewResources(max(0, min(allowed.GetCores(), free.GetCores())), max(0, min(allowed.GetMemoryBytes(), free.GetMemoryBytes())))
}

func ratio(part, whole float64) *float32 {
	if whole == 0 {
		return new(float32(0))
	}
	return new(float32(part / whole))
}

// info describes a queue and so many levels below it.
func (t queueTree) info(q *api.QueueStatus, levels int) *yarnpb.QueueInfo {
	path := QueuePath(q.GetName())
	dot := strings.LastIndexByte(path, '.')
	parent, state := cmp.Or(t.byPath[path[:max(dot, 0)]], q), yarnpb.QueueInfo_RUNNING
	if q.GetStopped() {
		state = yarnpb.QueueInfo_STOPPED
	}
	s := &yarnpb.QueueInfo_Statistics{Running: new(int64(q.GetRunning())), Pending: new(int64(q.GetApplications() - q.GetRunning()))}
	amounts := func(r *api.Resources) (mib, cores *int64) {
		return new(r.GetMemoryBytes() / units.MiB), new(r.GetCores())
	}
	s.AvailableMib, s.AvailableCores = amounts(q.GetGuarantee().Minus(q.GetUsed()))
	s.AllocatedMib, s.AllocatedCores = amounts(q.GetUsed())
	s.PendingMib, s.PendingCores = amounts(q.GetPending())
	s.ReservedMib, s.ReservedCores = amounts(q.GetReserved())
	info := &yarnpb.QueueInfo{
		Name: new(path[dot+1:]), Path: &path, State: &state, Statistics: s, Labels: []string{"*"},
		Capacity: ratio(q.GetGuaranteeShare(), parent.GetGuaranteeShare()), MaximumCapacity: ratio(q.GetMaximumShare(), parent.GetMaximumShare()),
		CurrentCapacity: ratio(q.GetUsedShare(), q.GetGuaranteeShare()), Weight: new(float32(-1)), MaxRunning: new(int32(math.MaxInt32)),
		OwnPreemptionDisabled: new(true),
		Scheduler:             new("CapacityScheduler"), // Clients choose by it which fields to show.
	}
	for _, setting := range q.GetSettings() {
		if count, err := strconv.ParseInt(setting.GetValue(), 10, 32); err == nil && setting.GetName() == "max-running" {
			info.MaxRunning = new(int32(count))
		} else if setting.GetName() == "preemptible" {
			info.PreemptionDisabled = new(setting.GetValue() != "true")
		}
	}
	for _, child := range t.all {
		if name, below := strings.CutPrefix(QueuePath(child.GetName()), path+"."); below && levels > 0 && !strings.Contains(name, ".") {
			info.Children = append(info.Children, t.info(child, levels-1))
		}
	}
	return info
}

func (d *Door) queue(ctx context.Context, request *yarnpb.QueueRequest) (*yarnpb.QueueReply, error) {
	q, err := d.config.Service.GetQueue(ctx, &api.GetQueueRequest{Name: request.GetName()})
	if status.Code(err) == codes.NotFound {
		return &yarnpb.QueueReply{}, nil // YARN's way to say so.
	} else if err != nil {
		return nil, err
	}
	tree, err := d.queueTree(ctx)
	if err != nil {
		return nil, err
	}
	levels := 0
	if request.GetWithChildren() {
		if levels = 1; request.GetRecursive() {
			levels = math.MaxInt
		}
	}
	info := tree.info(q, levels)
	if !request.GetWithApplications() {
		return &yarnpb.QueueReply{Queue: info}, nil
	}
	live := []yarnpb.ApplicationState{yarnpb.ApplicationState_ACCEPTED, yarnpb.ApplicationState_RUNNING}
	apps, err := d.applications(ctx, &yarnpb.ApplicationsRequest{Queues: []string{info.GetPath()}, States: live})
	info.Applications = apps.GetReports()
	return &yarnpb.QueueReply{Queue: info}, err
}

// overview is what every master is told of the cluster in each reply.
type overview struct {
	nodes  []*yarnpb.NodeReport
	queues queueTree
}

func (d *Door) takeOverview(ctx context.Context) (*overview, error) {
	nodes, err := d.nodes(ctx, nil)
	if err != nil {
		return nil, err
	}
	queues, err := d.queueTree(ctx)
	return &overview{nodes.GetReports(), queues}, err
}

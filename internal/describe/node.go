package describe

import (
	"fmt"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Node is the JSON form of a node's report.
type Node struct {
	ID              string      `json:"id"`
	State           string      `json:"state"`
	Problem         string      `json:"problem,omitempty"`
	Host            string      `json:"host"`
	Rack            string      `json:"rack"`
	Labels          []string    `json:"labels,omitempty"`
	RPC             string      `json:"rpc"`
	HTTP            string      `json:"http"`
	Isolation       string      `json:"isolation"`
	Version         string      `json:"version"`
	Capacity        Resources   `json:"capacity"`
	Allocated       Resources   `json:"allocated"`
	UsedMemoryBytes int64       `json:"usedMemoryBytes"`
	LiveContainers  int32       `json:"liveContainers"`
	LastHeard       time.Time   `json:"lastHeard,omitzero"`
	DrainDeadline   time.Time   `json:"drainDeadline,omitzero"`
	Containers      []Container `json:"containers,omitzero"`
}

// NewNode converts a report, less its containers.
func NewNode(n *api.Node) Node {
	info := n.GetInfo()
	return Node{
		ID: info.GetId(), State: n.State.Text(), Problem: n.Health.GetProblem(), Host: info.GetHost(), Rack: info.GetRack(), Labels: info.GetLabels(),
		RPC: info.GetRpcAddress(), HTTP: info.GetHttpAddress(), Isolation: info.GetIsolation(), Version: info.GetVersion(),
		Capacity: newResources(info.GetCapacity()), Allocated: newResources(n.Allocated), UsedMemoryBytes: n.Health.GetUsedMemoryBytes(),
		LiveContainers: n.LiveContainers, LastHeard: moment(n.LastHeardMs), DrainDeadline: moment(n.DrainDeadlineMs),
	}
}

// NodeRows adds a heading, and a row for each node.
func NodeRows(t *cli.Table, nodes []*api.Node) {
	t.Row("NODE", "STATE", "RACK", "CONTAINERS", "CORES", "MEMORY", "ISOLATION", "PROBLEM")
	for _, n := range nodes {
		capacity := n.Info.GetCapacity()
		t.Row(n.Info.GetId(), n.State.Text(), n.Info.GetRack(), n.LiveContainers,
			fmt.Sprintf("%d of %d", n.Allocated.GetCores(), capacity.GetCores()),
			units.FormatSize(n.Allocated.GetMemoryBytes())+" of "+units.FormatSize(capacity.GetMemoryBytes()),
			n.Info.GetIsolation(), firstLine(n.Health.GetProblem()))
	}
}

// NodeDetails adds all that a report says.
func NodeDetails(t *cli.Table, n *api.Node, now time.Time) {
	info := n.GetInfo()
	field(t, "Node", info.GetId())
	field(t, "State", n.State.Text())
	field(t, "Problem", n.Health.GetProblem())
	if n.DrainDeadlineMs != 0 {
		field(t, "Drain deadline", moment(n.DrainDeadlineMs).Format(time.DateTime))
	}
	if n.LastHeardMs != 0 {
		field(t, "Last heard", rounded(now.Sub(moment(n.LastHeardMs))).String()+" ago")
	}
	field(t, "Address", info.GetRpcAddress())
	field(t, "Rack", info.GetRack())
	field(t, "Labels", strings.Join(info.GetLabels(), ", "))
	field(t, "Isolation", info.GetIsolation())
	field(t, "Version", info.GetVersion())
	field(t, "Capacity", info.GetCapacity().Text())
	field(t, "Allocated", n.Allocated.Text()+" in "+text.Counted(int64(n.LiveContainers), "container"))
	field(t, "Memory in use", units.FormatSize(n.Health.GetUsedMemoryBytes()))
	containerRows(t, n.Containers)
}

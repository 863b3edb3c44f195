package rest

import (
	"net/http"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func queues(c *gateway.Call) error {
	all, err := c.Cluster.Queues(c.Context())
	if err != nil {
		return err
	}
	return c.Reply(http.StatusOK, wrap("queues", describe.Each(all, describe.NewQueue)))
}

// queue is as the capacity scheduler reports one. Its figures are percentages: of the parent's
// share, or of the cluster where absolute.
type queue struct {
	Type                 string              `json:"type,omitempty"`
	Name                 string              `json:"queueName"`
	Path                 string              `json:"queuePath"`
	State                string              `json:"state"`
	Capacity             float64             `json:"capacity"`
	MaxCapacity          float64             `json:"maxCapacity"`
	UsedCapacity         float64             `json:"usedCapacity"`
	AbsoluteCapacity     float64             `json:"absoluteCapacity"`
	AbsoluteMaxCapacity  float64             `json:"absoluteMaxCapacity"`
	AbsoluteUsedCapacity float64             `json:"absoluteUsedCapacity"`
	Applications         int32               `json:"numApplications"`
	Active               int32               `json:"numActiveApplications"`
	Pending              int32               `json:"numPendingApplications"`
	Used                 resource            `json:"resourcesUsed"`
	UsedByMasters        resource            `json:"usedAMResource"`
	Queues               map[string][]*queue `json:"queues,omitempty"`
}

func percent(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return 100 * part / whole
}

func newQueue(q *api.QueueStatus, path string, parent *queue) *queue {
	described := &queue{
		Name: path[strings.LastIndexByte(path, '.')+1:], Path: path, State: "RUNNING",
		AbsoluteCapacity: 100 * q.GuaranteeShare, AbsoluteMaxCapacity: 100 * q.MaximumShare, AbsoluteUsedCapacity: 100 * q.UsedShare,
		Capacity: percent(100*q.GuaranteeShare, parent.AbsoluteCapacity), MaxCapacity: percent(100*q.MaximumShare, parent.AbsoluteMaxCapacity),
		UsedCapacity: percent(q.UsedShare, q.GuaranteeShare),
		Applications: q.Applications, Active: q.Running, Pending: q.Applications - q.Running,
		Used: newResource(q.Used), UsedByMasters: newResource(q.Masters),
	}
	if q.Leaf {
		described.Type = "capacitySchedulerLeafQueueInfo"
	}
	if q.Stopped {
		described.State = "STOPPED"
	}
	return described
}

func scheduler(c *gateway.Call) error {
	all, err := c.Cluster.Queues(c.Context())
	if err != nil {
		return err
	}
	// The list begins with the root, and has each parent before its children.
	root := newQueue(all[0], "root", &queue{AbsoluteCapacity: 100, AbsoluteMaxCapacity: 100})
	root.Type = "capacityScheduler"
	byPath := map[string]*queue{root.Path: root}
	for _, q := range all[1:] {
		path := "root." + q.Name
		parent := byPath[path[:strings.LastIndexByte(path, '.')]]
		byPath[path] = newQueue(q, path, parent)
		parent.Queues = wrap("queue", append(parent.Queues["queue"], byPath[path]))
	}
	return c.Reply(http.StatusOK, wrap("scheduler", wrap("schedulerInfo", root)))
}

package describe

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Queue is the JSON form of a queue's report. Shares are fractions of the cluster.
type Queue struct {
	Name           string            `json:"name"`
	Leaf           bool              `json:"leaf"`
	State          string            `json:"state"`
	GuaranteeShare float64           `json:"guaranteeShare"`
	MaximumShare   float64           `json:"maximumShare"`
	UsedShare      float64           `json:"usedShare"`
	Guarantee      Resources         `json:"guarantee"`
	Maximum        Resources         `json:"maximum"`
	Used           Resources         `json:"used"`
	Masters        Resources         `json:"masters"`
	Pending        Resources         `json:"pending"`
	Reserved       Resources         `json:"reserved"`
	Applications   int32             `json:"applications"`
	Running        int32             `json:"running"`
	Waiting        int32             `json:"waiting"`
	Settings       map[string]string `json:"settings,omitempty"`
	Users          []QueueUser       `json:"users,omitempty"`
}

// QueueUser is what one user has in a queue.
type QueueUser struct {
	Name         string    `json:"name"`
	Applications int32     `json:"applications"`
	Used         Resources `json:"used"`
}

// NewQueue converts a report.
func NewQueue(q *api.QueueStatus) Queue {
	view := Queue{
		Name: q.Name, Leaf: q.Leaf, State: queueState(q),
		GuaranteeShare: q.GuaranteeShare, MaximumShare: q.MaximumShare, UsedShare: q.UsedShare,
		Guarantee: newResources(q.Guarantee), Maximum: newResources(q.Maximum), Used: newResources(q.Used),
		Masters: newResources(q.Masters), Pending: newResources(q.Pending), Reserved: newResources(q.Reserved),
		Applications: q.Applications, Running: q.Running, Waiting: q.Waiting, Settings: map[string]string{},
		Users: Each(q.Users, func(u *api.QueueUser) QueueUser { return QueueUser{u.Name, u.Applications, newResources(u.Used)} }),
	}
	for _, setting := range q.Settings {
		view.Settings[setting.Name] = setting.Value
	}
	return view
}

// QueueRows adds a heading, and a row for each queue.
func QueueRows(t *cli.Table, queues []*api.QueueStatus) {
	t.Row("QUEUE", "STATE", "GUARANTEE", "MAXIMUM", "USED", "CORES", "MEMORY", "APPLICATIONS", "WAITING")
	for _, q := range queues {
		t.Row(q.Name, queueState(q), units.FormatPercent(q.GuaranteeShare), units.FormatPercent(q.MaximumShare), units.FormatPercent(q.UsedShare),
			q.Used.GetCores(), units.FormatSize(q.Used.GetMemoryBytes()), q.Applications, q.Waiting)
	}
}

// QueueDetails adds all that a report says.
func QueueDetails(t *cli.Table, q *api.QueueStatus) {
	share := func(fraction float64, amount *api.Resources) string {
		return fmt.Sprintf("%s of the cluster (%s)", units.FormatPercent(fraction), amount.Text())
	}
	field(t, "Queue", q.Name)
	field(t, "State", queueState(q))
	field(t, "Guarantee", share(q.GuaranteeShare, q.Guarantee))
	field(t, "Maximum", share(q.MaximumShare, q.Maximum))
	field(t, "Used", share(q.UsedShare, q.Used))
	field(t, "Masters", q.Masters.Text())
	field(t, "Pending", q.Pending.Text())
	field(t, "Reserved", q.Reserved.Text())
	field(t, "Applications", fmt.Sprintf("%d, of which %d started and %d waiting for containers", q.Applications, q.Running, q.Waiting))
	t.Row()
	t.Row("SETTING", "VALUE")
	for _, setting := range q.Settings {
		t.Row(setting.Name, setting.Value)
	}
	if len(q.Users) > 0 {
		t.Row()
		t.Row("USER", "APPLICATIONS", "USED")
	}
	for _, user := range q.Users {
		t.Row(user.Name, user.Applications, user.Used.Text())
	}
}

func queueState(q *api.QueueStatus) string {
	if q.Stopped {
		return "STOPPED"
	}
	return "RUNNING"
}

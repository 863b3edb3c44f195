// Package describe words the resource manager's reports for people, and shapes them for scripts.
package describe

import (
	"fmt"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Application is the JSON form of a report, with YARN's ids and state names.
type Application struct {
	ID                string      `json:"id"`
	Name              string      `json:"name"`
	Type              string      `json:"type"`
	User              string      `json:"user"`
	Queue             string      `json:"queue"`
	Priority          int32       `json:"priority"`
	Tags              []string    `json:"tags,omitempty"`
	State             string      `json:"state"`
	FinalStatus       string      `json:"finalStatus"`
	ExitCode          *int32      `json:"exitCode,omitempty"`
	Diagnostics       string      `json:"diagnostics"`
	WaitingReason     string      `json:"waitingReason,omitempty"`
	TrackingURL       string      `json:"trackingUrl,omitempty"`
	Submitted         time.Time   `json:"submitted"`
	Started           time.Time   `json:"started,omitzero"`
	Finished          time.Time   `json:"finished,omitzero"`
	Allocated         Resources   `json:"allocated"`
	LiveContainers    int32       `json:"liveContainers"`
	PendingContainers int64       `json:"pendingContainers"`
	Usage             Usage       `json:"usage"`
	Progress          []Progress  `json:"progress,omitempty"`
	Attempts          []Attempt   `json:"attempts"`
	Containers        []Container `json:"containers,omitzero"`
}

// Attempt is one try at running a master.
type Attempt struct {
	Number      int32  `json:"number"`
	Container   string `json:"masterContainer,omitempty"`
	Node        string `json:"node,omitempty"`
	Diagnostics string `json:"diagnostics,omitempty"`
}

// Container is a live container, or one that has ended.
type Container struct {
	ID          string    `json:"id"`
	Role        string    `json:"role"`
	Node        string    `json:"node"`
	State       string    `json:"state"`
	Pid         int32     `json:"pid"`
	Size        Resources `json:"size"`
	ExitCode    *int32    `json:"exitCode,omitempty"`
	ExitCause   string    `json:"exitCause,omitempty"`
	Diagnostics string    `json:"diagnostics,omitempty"`
}

// Progress is one line of a master's account of its work.
type Progress struct {
	Label   string `json:"label"`
	Done    int64  `json:"done"`
	Running int64  `json:"running"`
	Failed  int64  `json:"failed"`
	Total   int64  `json:"total"`
}

// Resources is a size.
type Resources struct {
	Cores       int64            `json:"cores"`
	MemoryBytes int64            `json:"memoryBytes"`
	Named       map[string]int64 `json:"named,omitempty"`
}

// Usage is what containers have held over time.
type Usage struct {
	CoreSeconds      float64 `json:"coreSeconds"`
	MemoryMiBSeconds float64 `json:"memoryMiBSeconds"`
}

// Account is one user's usage in one queue.
type Account struct {
	User  string `json:"user"`
	Queue string `json:"queue"`
	Usage
}

// Each converts a list. The result is never nil, so that JSON shows an empty array.
func Each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// NewApplication converts a report, less its containers.
func NewApplication(a *api.Application) Application {
	view := Application{
		ID: a.Id, Name: a.Name, Type: a.Type, User: a.User, Queue: a.Queue, Priority: a.Priority, Tags: a.Tags,
		State: a.State.Text(), FinalStatus: a.FinalStatus.Text(), Diagnostics: a.Diagnostics, WaitingReason: a.WaitingReason, TrackingURL: a.TrackingUrl,
		Submitted: moment(a.SubmittedMs), Started: moment(a.StartedMs), Finished: moment(a.FinishedMs),
		Allocated: newResources(a.Allocated), LiveContainers: a.LiveContainers, PendingContainers: a.PendingContainers, Usage: newUsage(a.Usage),
		Progress: Each(a.Progress.GetItems(), func(p *api.ProgressItem) Progress { return Progress{p.Label, p.Done, p.Running, p.Failed, p.Total} }),
		Attempts: Each(a.Attempts, func(a *api.Attempt) Attempt { return Attempt{a.Number, a.MasterContainerId, a.NodeId, a.Diagnostics} }),
	}
	if a.State.Ended() {
		view.ExitCode = &a.ExitCode
	}
	return view
}

// NewContainer converts a container's report.
func NewContainer(c *api.Container) Container {
	view := Container{ID: c.Id, Role: c.Role.Text(), Node: c.NodeId, State: c.State.Text(), Pid: c.Pid, Size: newResources(c.Size)}
	if c.Exit != nil {
		view.ExitCode, view.ExitCause, view.Diagnostics = &c.Exit.Code, strings.TrimPrefix(c.Exit.Cause.String(), "EXIT_CAUSE_"), c.Exit.Diagnostics
	}
	return view
}

// NewAccount converts an account.
func NewAccount(a *api.AccountUsage) Account { return Account{a.User, a.Queue, newUsage(a.Usage)} }

func newResources(r *api.Resources) Resources {
	return Resources{r.GetCores(), r.GetMemoryBytes(), r.GetNamed()}
}

func newUsage(u *api.Usage) Usage { return Usage{u.GetCoreSeconds(), u.GetMemoryMibSeconds()} }

func moment(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

// ApplicationRows adds a heading, and a row for each application.
func ApplicationRows(t *cli.Table, apps []*api.Application, now time.Time) {
	t.Row("ID", "NAME", "USER", "QUEUE", "STATE", "CONTAINERS", "SUBMITTED", "ELAPSED")
	for _, a := range apps {
		t.Row(a.Id, a.Name, a.User, a.Queue, a.State.Text(), a.LiveContainers, moment(a.SubmittedMs).Format(time.DateTime), elapsed(a, now))
	}
}

// ApplicationDetails adds all that a report says.
func ApplicationDetails(t *cli.Table, a *api.Application, now time.Time) {
	field(t, "Application", a.Id)
	field(t, "Name", a.Name)
	field(t, "User", a.User)
	field(t, "Queue", a.Queue)
	field(t, "State", a.State.Text())
	if a.State.Ended() {
		field(t, "Final status", fmt.Sprintf("%s (exit code %d)", a.FinalStatus.Text(), a.ExitCode))
	}
	field(t, "Submitted", moment(a.SubmittedMs).Format(time.DateTime))
	field(t, "Elapsed", elapsed(a, now).String())
	if a.LiveContainers > 0 {
		field(t, "Holds", a.Allocated.Text())
	}
	field(t, "Used", fmt.Sprintf("%.1f core-seconds, %.1f GiB-seconds", a.Usage.GetCoreSeconds(), gibSeconds(a.Usage)))
	field(t, "Waiting", a.WaitingReason)
	field(t, "Tasks wait", a.Progress.GetWaitingReason())
	field(t, "Page", a.TrackingUrl)
	for _, item := range a.Progress.GetItems() {
		field(t, "Progress", progressText(item))
	}
	for _, attempt := range earlierAttempts(a) {
		field(t, fmt.Sprintf("Attempt %d", attempt.Number), firstLine(attempt.Diagnostics))
	}
	field(t, "Diagnostics", a.Diagnostics)
	containerRows(t, a.Containers)
}

// AccountRows adds a heading, and a row for each account.
func AccountRows(t *cli.Table, accounts []*api.AccountUsage) {
	t.Row("USER", "QUEUE", "CORE-SECONDS", "GIB-SECONDS")
	for _, a := range accounts {
		t.Row(a.User, a.Queue, fmt.Sprintf("%.1f", a.Usage.GetCoreSeconds()), fmt.Sprintf("%.1f", gibSeconds(a.Usage)))
	}
}

func containerRows(t *cli.Table, containers []*api.Container) {
	if len(containers) == 0 {
		return
	}
	t.Row()
	t.Row("CONTAINER", "ROLE", "NODE", "STATE", "PID", "SIZE", "END")
	for _, c := range containers {
		pid, end := "-", "-"
		if c.Pid != 0 {
			pid = fmt.Sprint(c.Pid)
		}
		if c.Exit != nil {
			end = firstLine(c.Exit.Text())
		}
		t.Row(c.Id, c.Role.Text(), c.NodeId, c.State.Text(), pid, c.Size.Text(), end)
	}
}

// field adds a row for each line of a text, and so none for an empty one.
func field(t *cli.Table, name, text string) {
	name += ":"
	for line := range strings.Lines(text) {
		t.Row(name, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		name = ""
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func earlierAttempts(a *api.Application) []*api.Attempt {
	return a.Attempts[:max(0, len(a.Attempts)-1)]
}

func gibSeconds(u *api.Usage) float64 { return u.GetMemoryMibSeconds() * units.MiB / units.GiB }

func progressText(p *api.ProgressItem) string {
	text := fmt.Sprintf("%s: %d of %d done, %d running", p.Label, p.Done, p.Total, p.Running)
	if p.Failed > 0 {
		text += fmt.Sprintf(", %d failed", p.Failed)
	}
	return text
}

func elapsed(a *api.Application, now time.Time) time.Duration {
	if a.State.Ended() {
		now = moment(a.FinishedMs)
	}
	return rounded(now.Sub(moment(a.SubmittedMs)))
}

func rounded(d time.Duration) time.Duration {
	if d < time.Minute {
		return max(0, d.Round(100*time.Millisecond))
	}
	return d.Round(time.Second)
}

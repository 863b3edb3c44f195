package describe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const maxNamedNodes = 3

// Why explains where an application stands: a sentence, then whatever else bears on it. The
// report should have its containers. Nodes are named only if they may be what holds it up.
func Why(a *api.Application, nodes []*api.Node, now time.Time) []string {
	lines := []string{a.Id + " " + standing(a, now)}
	for _, attempt := range earlierAttempts(a) {
		lines = append(lines, fmt.Sprintf("attempt %d ended: %s", attempt.Number, firstLine(attempt.Diagnostics)))
	}
	if a.State.Ended() {
		if a.LiveContainers > 0 {
			lines = append(lines, "still stopping "+text.Counted(int64(a.LiveContainers), "container"))
		}
		return lines
	}
	if reason := a.Progress.GetWaitingReason(); reason != "" {
		lines = append(lines, "its tasks wait: "+reason)
	}
	for _, item := range a.Progress.GetItems() {
		if item.Done < item.Total {
			lines = append(lines, progressText(item))
		}
	}
	return append(lines, troubledNodes(a, nodes)...)
}

// Outcome words the end of an application, as in "failed after 2.5s with exit code 3: ...".
func Outcome(a *api.Application) string {
	text := "succeeded after " + elapsed(a, time.Time{}).String()
	switch a.FinalStatus {
	case api.FinalStatus_FINAL_STATUS_KILLED:
		text = "was killed after " + elapsed(a, time.Time{}).String()
	case api.FinalStatus_FINAL_STATUS_FAILED:
		text = fmt.Sprintf("failed after %s with exit code %d", elapsed(a, time.Time{}), a.ExitCode)
	}
	if a.Diagnostics != "" {
		text += ": " + a.Diagnostics
	}
	return text
}

func standing(a *api.Application, now time.Time) string {
	running := a.State == api.ApplicationState_APPLICATION_STATE_RUNNING
	switch master := a.LastAttempt(); {
	case a.State.Ended():
		return Outcome(a)
	case running && a.WaitingReason != "":
		return fmt.Sprintf("runs with %s, and waits for more: %s", text.Counted(int64(a.LiveContainers), "container"), a.WaitingReason)
	case running:
		return fmt.Sprintf("runs with %s, which is all that it asks for", text.Counted(int64(a.LiveContainers), "container"))
	case a.Unmanaged:
		return "waits for its submitter to register as its master"
	case master.GetMasterContainerId() == "":
		return fmt.Sprintf("has waited %s in queue %s: %s", rounded(now.Sub(moment(master.GetStartedMs()))), a.Queue, a.WaitingReason)
	case slices.ContainsFunc(a.Containers, func(c *api.Container) bool { return c.Id == master.MasterContainerId && c.Pid != 0 }):
		return fmt.Sprintf("waits for its master to register, which runs on %s; `bobbin logs` shows its output", master.NodeId)
	default:
		return fmt.Sprintf("waits for node %s to fetch its files and start its master", master.NodeId)
	}
}

func troubledNodes(a *api.Application, nodes []*api.Node) (lines []string) {
	hosts := map[string]bool{}
	for _, c := range a.Containers {
		hosts[c.NodeId] = hosts[c.NodeId] || c.Exit == nil
	}
	for _, n := range nodes {
		if n.State != api.NodeState_NODE_STATE_RUNNING && (a.WaitingReason != "" || hosts[n.Info.GetId()]) {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("node %s is %s: %s", n.Info.GetId(), strings.ToLower(n.State.Text()), firstLine(n.Health.GetProblem())), ": "))
		}
	}
	if others := len(lines) - maxNamedNodes; others > 0 {
		lines = append(lines[:maxNamedNodes], fmt.Sprintf("`bobbin node list` shows %d more out of service", others))
	}
	return lines
}

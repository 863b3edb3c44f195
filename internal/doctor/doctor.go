// Package doctor examines a cluster from the machine that it runs on, and says what to do about
// each problem. It changes nothing.
package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/internal/version"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// Level is how bad a finding is.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "failure"
)

// Finding is a problem, or a check's word that it found none.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Text   string `json:"text"`
	Advice string `json:"advice,omitempty"`
}

const (
	day = 24 * time.Hour
	// The same thresholds as the alert rules'.
	certificateMargin = 7 * day
	authorityMargin   = 90 * day
	lowDiskShare      = 0.1

	noticeableSkew = 5 * time.Second
	// harmfulSkew is the life of a container token.
	harmfulSkew = 10 * time.Minute
)

// Examine runs every check.
func Examine(ctx context.Context, c *client.Client) []Finding { return takeSurvey(ctx, c).judge() }

// Rows adds a row for each finding, and one for its advice.
func Rows(t *cli.Table, findings []Finding) {
	for _, f := range findings {
		if t.Row(f.Level, f.Check, f.Text); f.Advice != "" {
			t.Row("", "", "-> "+f.Advice)
		}
	}
}

type report struct {
	survey
	check    string
	findings []Finding
}

func (r *report) add(level Level, advice, format string, args ...any) {
	r.findings = append(r.findings, Finding{r.check, level, fmt.Sprintf(format, args...), advice})
}

func (s survey) judge() []Finding {
	r := &report{survey: s}
	for _, check := range []struct {
		name string
		// run returns what to say if it added nothing: nothing, if it had nothing to go by.
		run func() string
	}{
		{"managers", r.managers}, {"nodes", r.nodes}, {"network", r.network}, {"certificates", r.certificates},
		{"clocks", r.clocks}, {"cgroups", r.cgroups}, {"disks", r.disks}, {"versions", r.versions},
	} {
		r.check = check.name
		before := len(r.findings)
		if summary := check.run(); summary != "" && len(r.findings) == before {
			r.add(OK, "", "%s", summary)
		}
	}
	return r.findings
}

func (r *report) those(keep func(*daemon) bool) []*daemon {
	return slices.DeleteFunc(slices.Clone(r.daemons), func(d *daemon) bool { return !keep(d) })
}

func (r *report) seen() []*daemon { return r.those(func(d *daemon) bool { return d.seen }) }

// ofSeen words a summary that rests on the daemons' metrics.
func (r *report) ofSeen(summary string) string {
	if seen := len(r.seen()); seen > 0 {
		return fmt.Sprintf("%s (%d of %d daemons seen)", summary, seen, len(r.daemons))
	}
	return ""
}

func logsOf(d *daemon) string {
	return "`journalctl -u bobbin-" + map[auth.Role]string{auth.RoleManager: "resourcemanager", auth.RoleNode: "nodemanager"}[d.role] + "`"
}

func (r *report) managers() string {
	if r.refusal != nil {
		advice := `Start the managers that are down. If most are gone for good, see "bobbin cluster recover --help".`
		if status.Code(r.refusal) == codes.Unauthenticated || slices.ContainsFunc(r.daemons, isDistrusted) {
			advice = "Check that the profile is this cluster's; an admin makes a new one with `bobbin user add NAME --replace`."
		}
		r.add(Failure, advice, "%v", r.refusal)
		return ""
	}
	voters := r.those(func(d *daemon) bool { return d.manager.GetVoter() })
	for _, d := range r.those(func(d *daemon) bool { return d.manager != nil }) {
		switch m := d.manager; {
		case m.GetUnreachable() != "":
			r.add(Failure, fmt.Sprintf("Start it and read %s there, or replace it and run `bobbin cluster remove %s`.", logsOf(d), d.name),
				"the leader cannot reach %s at %s: %s", d, d.rpc, m.GetUnreachable())
		case !m.GetVoter():
			r.add(Warning, "It gets one once it has the log and the artifacts. If this lasts, read "+logsOf(d)+" there.", "%s has no vote yet", d)
		}
	}
	if len(voters)%2 == 0 {
		r.add(Warning, "Add one with `bobbin cluster add manager`.", "%d managers survive no more losses than %d", len(voters), len(voters)-1)
	}
	return fmt.Sprintf("%d up; the cluster can lose %d", len(voters), (len(voters)-1)/2)
}

func (r *report) nodes() string {
	if r.refusal != nil {
		return ""
	}
	running := 0
	for _, d := range r.daemons {
		switch d.node.GetState() {
		case api.NodeState_NODE_STATE_RUNNING:
			running++
		case api.NodeState_NODE_STATE_LOST:
			r.add(Warning, "Start it and read "+logsOf(d)+" there. One that is gone for good is forgotten after 7 days.", "%s is lost", d)
		case api.NodeState_NODE_STATE_DISCONNECTED:
			r.add(Failure, "Start it, and check that it can reach every manager's port; read "+logsOf(d)+" there.", "%s is out of touch with the leader", d)
		case api.NodeState_NODE_STATE_UNHEALTHY:
			r.add(Failure, "Put that right; the node returns by itself.", "%s is unhealthy: %s", d, d.node.GetHealth().GetProblem())
		case api.NodeState_NODE_STATE_DRAINING, api.NodeState_NODE_STATE_DRAINED:
			r.add(Warning, "When it is ready for work, run `bobbin node resume "+d.name+"`.", "%s is %s", d, strings.ToLower(d.node.GetState().Text()))
		default:
		}
	}
	if running == 0 {
		r.add(Failure, "Bring one back, or add one with `bobbin cluster add node`.", "no node takes containers")
	}
	return fmt.Sprintf("%d running", running)
}

func isDistrusted(d *daemon) bool {
	return errors.As(d.rpcErr, new(*tls.CertificateVerificationError))
}

func (r *report) network() string {
	const advice = "Check that it runs, that its host resolves here, and that no firewall blocks the port."
	answered := 0
	for _, d := range r.those(func(d *daemon) bool { return !isDistrusted(d) && d.node.GetState() != api.NodeState_NODE_STATE_LOST }) {
		answered++
		if d.rpcErr != nil && d.name == d.rpc {
			r.add(Failure, advice, "%s does not answer: %v", d, d.rpcErr)
		} else if d.rpcErr != nil {
			r.add(Failure, advice, "%s does not answer at %s: %v", d, d.rpc, d.rpcErr)
		}
		if d.shuffleErr != nil {
			r.add(Warning, "Other nodes must reach that port; this machine need not.", "the shuffle service of %s does not answer at %s: %v", d, d.node.GetInfo().GetShuffleAddress(), d.shuffleErr)
		}
		if d.httpErr != nil {
			r.add(Warning, "Open that port to see its clock, certificate and disks.", "%s does not serve %s/metrics: %v", d, d.http, d.httpErr)
		}
	}
	if answered == 0 {
		return ""
	}
	return "this machine reaches " + text.Counted(answered, "daemon")
}

func (r *report) certificates() string {
	for _, d := range r.those(isDistrusted) {
		r.add(Failure, "Check both clocks, and that the profile is this cluster's. A node whose certificate has expired needs a new join token.", "%s at %s: %v", d, d.rpc, d.rpcErr)
	}
	seen := r.seen()
	if len(seen) == 0 {
		return ""
	}
	end := seen[0].authorityEnd
	if end.Sub(r.now) < authorityMargin {
		r.add(Warning, "No certificate outlasts it, and it cannot be replaced: make a new cluster before then.", "the authority expires on %s", end.Format(time.DateOnly))
	}
	for _, d := range seen {
		if d.certificateEnd.Sub(r.now) < certificateMargin {
			r.add(Warning, "It should have been renewed by now, unless certificate-lifetime is short: read "+logsOf(d)+" there.",
				"the certificate of %s expires at %s", d, d.certificateEnd.Format(time.DateTime))
		}
		end = slices.MinFunc([]time.Time{end, d.certificateEnd}, time.Time.Compare)
	}
	return r.ofSeen("none expires before " + end.Format(time.DateOnly))
}

func (r *report) clocks() string {
	for _, d := range r.seen() {
		level, direction := Warning, "ahead of"
		if d.skew.Abs() >= harmfulSkew {
			level = Failure
		}
		if d.skew < 0 {
			direction = "behind"
		}
		if d.skew.Abs() > noticeableSkew {
			r.add(level, "Run `timedatectl set-ntp true` on whichever is wrong. Tokens and certificates go by the clock.",
				"the clock of %s is %s %s this machine's", d, d.skew.Abs().Round(time.Second), direction)
		}
	}
	return r.ofSeen(fmt.Sprintf("within %s of this machine's", noticeableSkew))
}

func (r *report) cgroups() string {
	nodes := r.those(func(d *daemon) bool { return d.node != nil && d.node.GetState() != api.NodeState_NODE_STATE_LOST })
	for _, d := range nodes {
		if !strings.HasPrefix(d.node.GetInfo().GetIsolation(), "cgroups") {
			r.add(Warning, "Run it as root or in a systemd unit with Delegate=yes, and leave its cgroups setting on.", "%s has no cgroups, so its containers' CPU and processes are not limited", d)
		}
	}
	if len(nodes) == 0 {
		return ""
	}
	return "every node limits its containers"
}

func (r *report) disks() string {
	for _, d := range r.seen() {
		advice := "Free some space, or lower its cache-size and log-total-size."
		if d.role == auth.RoleManager {
			advice = "Free some space, or lower artifact-capacity. A manager with a full disk cannot write its log."
		}
		for _, path := range slices.Sorted(maps.Keys(d.disks)) {
			if disk := d.disks[path]; disk.size == 0 {
				r.add(Failure, "Check that it is mounted.", "%s cannot measure the disk of %s", d, path)
			} else if float64(disk.available) < lowDiskShare*float64(disk.size) {
				r.add(Warning, advice, "%s has %s of %s free for %s", d, units.FormatSize(disk.available), units.FormatSize(disk.size), path)
			}
		}
	}
	return r.ofSeen("each has a tenth or more free")
}

func (r *report) versions() string {
	others := map[string][]*daemon{}
	for _, d := range r.those(func(d *daemon) bool { return d.seen && d.version != version.Number() }) {
		others[d.version] = append(others[d.version], d)
	}
	for _, number := range slices.Sorted(maps.Keys(others)) {
		r.add(Warning, "Install one version everywhere, and restart the daemons in turn.",
			"this program is %s, but %s is on %s, such as %s", version.Number(), number, text.Counted(len(others[number]), "daemon"), others[number][0])
	}
	return r.ofSeen("all are " + version.Number())
}

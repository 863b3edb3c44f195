package doctor

import (
	"crypto/tls"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/version"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestEachFaultIsFoundAlone(t *testing.T) {
	now := time.Now()
	for want, spoil := range map[string]func(manager, node *daemon){
		"": func(_, _ *daemon) {},
		"failure managers the leader cannot reach manager m":  func(m, _ *daemon) { m.manager.Unreachable = "refused" },
		"failure network node n does not answer":              func(_, n *daemon) { n.rpcErr = errors.New("refused") },
		"warning network the shuffle service of node n":       func(_, n *daemon) { n.shuffleErr = errors.New("refused") },
		"failure certificates node n":                         func(_, n *daemon) { n.rpcErr = &tls.CertificateVerificationError{Err: errors.New("expired")} },
		"warning certificates the certificate of node n":      func(_, n *daemon) { n.certificateEnd = now.Add(6 * day) },
		"warning certificates the authority expires":          func(m, _ *daemon) { m.authorityEnd = now.Add(80 * day) },
		"warning clocks the clock of node n is 9s ahead":      func(_, n *daemon) { n.skew = leastSkew(now, now.Add(time.Second), now.Add(10*time.Second)) },
		"failure clocks the clock of node n is 1h0m0s behind": func(_, n *daemon) { n.skew = leastSkew(now, now, now.Add(-time.Hour-time.Second)) },
		"warning cgroups node n has no cgroups":               func(_, n *daemon) { n.node.Info.Isolation = "process tree" },
		"warning disks manager m has":                         func(m, _ *daemon) { m.disks["/d"] = disk{9, 100} },
		"failure disks node n cannot measure":                 func(_, n *daemon) { n.disks["/d"] = disk{} },
		"warning versions this program":                       func(_, n *daemon) { n.version = "0.0.1" },
	} {
		well := func(role auth.Role, name string) *daemon {
			return &daemon{
				role: role, name: name, seen: true, version: version.Number(), disks: map[string]disk{"/d": {10, 100}},
				certificateEnd: now.Add(60 * day), authorityEnd: now.Add(999 * day), skew: leastSkew(now, now.Add(time.Minute), now.Add(30*time.Second)),
			}
		}
		manager, node := well(auth.RoleManager, "m"), well(auth.RoleNode, "n")
		manager.manager = &api.Manager{Voter: true}
		node.node = &api.Node{State: api.NodeState_NODE_STATE_RUNNING, Info: &api.NodeInfo{Isolation: "cgroups v2"}}
		spoil(manager, node)
		var problems []string
		findings := survey{now: now, daemons: []*daemon{manager, node}}.judge()
		for _, f := range findings {
			if f.Level != OK && f.Advice != "" {
				problems = append(problems, string(f.Level)+" "+f.Check+" "+f.Text)
			}
		}
		if len(findings) != 8 || len(problems) != min(len(want), 1) || !strings.HasPrefix(strings.Join(problems, ""), want) {
			t.Errorf("want %q, got %q", want, findings)
		}
	}
}

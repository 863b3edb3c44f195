package simulation

import (
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lifecycle"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// node is a machine: its disk and processes outlive its daemon.
type node struct {
	w    *world
	info *api.NodeInfo
	skew time.Duration
	// unreachable cuts it off from the managers, though not from masters.
	unreachable bool

	containers map[string]*container
	spent      map[string]bool // containers whose tokens start nothing more
	files      map[string]bool // by application
	daemon     *daemon         // nil while it is down
}

type daemon struct {
	link  *link
	key   api.TokenKey
	clock api.LeaderClock
}

func (n *node) now() time.Time { return n.w.Now().Add(n.skew) }

func (n *node) startDaemon() {
	if n.daemon != nil {
		return
	}
	d := new(daemon)
	n.daemon = d
	for _, id := range inOrder(n.containers) {
		n.containers[id].adopt()
	}
	n.connect(d)
	n.w.repeat(heartbeat, func() bool {
		if n.daemon == d {
			n.report()
		}
		return n.daemon == d
	})
}

func (n *node) killDaemon() {
	n.disconnect(100 * ms)
	n.daemon = nil
}

func (n *node) disconnect(noticedWithin time.Duration) {
	if n.daemon != nil && n.daemon.link != nil {
		n.daemon.link.cut(noticedWithin)
	}
}

func (n *node) cutPower() {
	n.disconnect(10 * time.Second)
	n.daemon = nil
	for _, id := range inOrder(n.containers) {
		n.containers[id].die(&api.Exit{Code: lifecycle.NoCode, Cause: api.ExitCause_EXIT_CAUSE_NODE_LOST, Diagnostics: "rebooted"}, false)
	}
}

func (n *node) connect(d *daemon) {
	if n.daemon != d {
		return
	}
	if d.link = nil; !n.unreachable {
		d.link = n.w.dial()
	}
	l := d.link
	if l == nil {
		n.w.After(500*ms, func() { n.connect(d) })
		return
	}
	l.onOrders, l.closed = n.obey, func(error) { n.connect(d) }
	l.disconnected = func() { l.term.NodeDisconnected(n.info.Id, l.id) }
	report := &api.NodeReport{Registration: n.info, Applications: inOrder(n.files), TokenKey: d.key}
	for _, id := range inOrder(n.containers) {
		report.Containers = append(report.Containers, n.containers[id].status())
	}
	l.tell(func() func() {
		n.w.must(l.term.NodeConnected(n.info.Id, l.id, report))
		return nil
	})
}

func (n *node) report(statuses ...*api.ContainerStatus) {
	if l := n.daemon.link; l != nil {
		l.tell(func() func() {
			l.term.NodeReported(n.info.Id, l.id, &api.NodeReport{Containers: statuses})
			return nil
		})
	}
}

func (n *node) obey(orders *api.NodeOrders) {
	n.daemon.clock.Set(orders, n.now())
	if orders.Registered != nil {
		n.daemon.key = orders.Registered.TokenKey
	}
	for _, start := range orders.Starts {
		n.w.require(n.start(start.Token, start.Spec), "%s refused a start from the leader", n.info.Id)
	}
	for _, kill := range orders.Kills {
		n.w.trace("%s is told to kill %s: %s", n.info.Id, kill.ContainerId, kill.Diagnostics)
		n.stop(kill.ContainerId, &api.Exit{Code: lifecycle.NoCode, Cause: kill.Cause, Diagnostics: kill.Diagnostics})
	}
	for _, id := range orders.Acknowledged {
		if c := n.containers[id]; c != nil {
			c.post(lifecycle.Acknowledged{})
		}
	}
	for _, id := range orders.FinishedApplications {
		delete(n.files, id)
	}
}

// start reports whether the token is good.
func (n *node) start(token string, spec *api.LaunchSpec) bool {
	claims, err := n.daemon.key.Verify(token)
	switch id := claims.GetContainerId(); {
	case err != nil:
		return false
	case n.containers[id] != nil:
	case n.daemon.clock.Expired(claims, n.now()):
		return false
	case n.spent[id]:
		n.stop(id, &api.Exit{Code: lifecycle.NoCode, Cause: api.ExitCause_EXIT_CAUSE_NODE_FAULT, Diagnostics: "its token has already been used"})
	default:
		c := &container{n: n, id: id, claims: claims, spec: spec, key: n.daemon.key}
		n.containers[id], n.spent[id], n.files[claims.ApplicationId] = c, true, true
		c.adopt()
	}
	return true
}

func (n *node) stop(id string, reason *api.Exit) {
	if c := n.containers[id]; c != nil {
		c.post(lifecycle.StopRequested{Reason: reason})
		return
	}
	c := &container{n: n, id: id}
	n.containers[id], n.spent[id] = c, true
	c.post(lifecycle.Failed{Exit: reason})
}

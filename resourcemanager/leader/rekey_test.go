package leader_test

import (
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestALostNodeGetsNoContainersWhileItsOldTokensCanStillStartSome(t *testing.T) {
	w := newWorld(t, 1)
	n, m := w.nodes[0], w.master(w.submit(alice, &api.ApplicationSpec{}))
	m.idle = true
	m.ask(&api.Ask{Total: 2, Size: cores(1)})
	w.settle()
	n.leave()
	w.wait(40 * time.Second)

	n.away, m.idle = false, false
	w.decide(n.speak)
	equal(t, "the old grant starts before the new key arrives", m.start(m.grants[0]), true)
	w.settle() // The node fails the test if it is given more than fits.
	equal(t, "grants", len(m.grants), 2)
	equal(t, "processes", len(w.processes()), 1)
	equal(t, "what runs", w.processes()[0], m.grants[1].ContainerId)
}

package tasks

import (
	"testing"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

func TestT11_WaitsWidenLevelByLevel(t *testing.T) {
	h := newHarness(t)
	h.add(1, "n1/home", "n1/node", "n2/rack", "m1/far")
	h.submit(0, 5, preferring("n1/home", "n1/home", "n1/home", "n1/home", "n1/home"))
	for i, want := range []string{"0.0@n1/home", "0.1@n1/node", "0.2@n2/rack", "0.3@m1/far"} {
		h.launches(want)
		if level := []cm.Locality{cm.ProcessLocal, cm.NodeLocal, cm.RackLocal, cm.Anywhere}[i]; h.tasks[want].Locality != level {
			t.Errorf("%s ran at %s, want %s", want, h.tasks[want].Locality, level)
		}
		h.Advance(time.Second - 1)
		h.launches()
		h.Advance(1)
	}
}

func TestT11_AnEmptyLevelCostsNoWait(t *testing.T) {
	h := newHarness(t)
	h.add(1, "n1/a")
	h.submit(0, 3, preferring("n2", "", "n1"))
	for _, want := range []string{"0.2@n1/a", "0.1@n1/a", "0.0@n1/a"} {
		h.launches(want)
		h.ok(want)
	}
}

func TestT12_LevelsFollowTheExecutors(t *testing.T) {
	h := newHarness(t)
	h.add(1, "n1/a", "m1/b")
	h.submit(0, 3, preferring("n1", "n1", "k1"))
	h.launches("0.0@n1/a")
	h.add(1, "k1/c")
	h.launches("0.2@k1/c")
	h.s.ExecutorLost("n1/a", cm.Loss{Blameless: true})
	h.launches("0.0@m1/b")
}

func TestT13_OnlyARefusalForDistanceStartsTheWait(t *testing.T) {
	h := newHarness(t)
	h.add(1, "n1/a", "m1/b")
	h.submit(0, 2, preferring("n1", ""))
	h.launches("0.0@n1/a", "0.1@m1/b")
	h.ok("0.1@m1/b")
	h.launches() // Refused because the set is empty.
	h.Advance(time.Minute)
	h.report(protocol.Report_KILLED, "0.0@n1/a")
	if got := h.offer("m1/b"); got != nil {
		t.Errorf("launched %q with no wait", got)
	}
}

package tasks

import (
	"testing"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

func (h *harness) askCommit(names ...string) { h.report(protocol.Report_ASK_COMMIT, names...) }

// rivals runs partition 0 twice: on "a" in the stage's first attempt, on "b" in its second.
func rivals(t *testing.T) *harness {
	t.Helper()
	h := newHarness(t)
	h.add(1, "a", "b")
	h.submit(0, 1)
	h.launches("0.0@a")
	h.submit(0, 1)
	h.launches("0.0@b")
	return h
}

func TestC1_OnlyTheFirstCopyMayCommit(t *testing.T) {
	h := speculating(t)
	h.launches("0.1@m/b")
	h.askCommit("0.1@m/b", "0.1@n/a", "0.1@m/b")
	h.expect("grant 0.1@m/b", "deny 0.1@n/a", "grant 0.1@m/b")
	h.ok("0.1@m/b")
	h.askCommit("0.1@n/a")
	h.expect("kill 0.1@n/a", "finished 0", "deny 0.1@n/a")
}

func TestC2_OnlyTheHoldersFailureFreesTheLock(t *testing.T) {
	h := rivals(t)
	h.askCommit("0.0@a", "0.0@b")
	h.report(protocol.Report_COMMIT_DENIED, "0.0@b")
	h.launches() // No loop of denied commits.
	h.fail("0.0@a")
	h.launches("0.0@a")
	h.askCommit("0.0@a")
	h.expect("grant 0.0@a", "deny 0.0@b", "grant 0.0@a")
}

func TestC3_AnAttemptThatHasEndedMayNotCommit(t *testing.T) {
	h := rivals(t)
	h.fail("0.0@a")
	h.s.ExecutorLost("b", cm.Loss{})
	h.askCommit("0.0@a", "0.0@b")
	h.expect("deny 0.0@a", "deny 0.0@b")
}

func TestC4_TheLockSpansStageAttempts(t *testing.T) {
	h := rivals(t)
	if h.tasks["0.0@a"].Attempt != h.tasks["0.0@b"].Attempt {
		t.Fatal("the attempt numbers should be the same")
	}
	h.askCommit("0.0@a")
	h.ok("0.0@a")
	h.askCommit("0.0@b")
	h.expect("grant 0.0@a", "kill 0.0@b", "finished 0", "deny 0.0@b")
}

// The harness checks that no commit state is left.
func TestC5_ASetWhoseEveryCommitIsDeniedNeverSucceeds(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a")
	h.submit(0, 1)
	for range defaultMaxFailures {
		h.report(protocol.Report_COMMIT_DENIED, h.offer()...)
	}
	h.expect("failed 0")
}

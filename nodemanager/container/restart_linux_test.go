package container

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/supervisor"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestN1AStopAndItsReasonOutliveARestart(t *testing.T) {
	inEachIsolation(t, func(t *testing.T, h *harness) {
		id := h.start(script(`trap 'echo heard' TERM; echo ready; while :; do sleep 0.02; done`))
		eventually(t, "the trap", func() bool { return h.stdout(id) != "" })
		h.Stop(id, drained, "the node was drained")
		eventually(t, "the TERM", func() bool { return strings.Contains(h.stdout(id), "heard") || h.status(id).GetExit() != nil })
		h.Close()
		h.open()
		h.expect(id, drained, 137, "the node was drained")
	})
}

func TestATokenStartsOneContainerOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t, cgroup.Group{})
	used, stopped := h.claims(), h.claims()
	h.Start(used, script("echo ran"))
	h.Start(used, script("echo again"))
	h.Stop(stopped.GetContainerId(), killed, "too late")
	h.expect(used.GetContainerId(), exited, 0, "")
	h.expect(stopped.GetContainerId(), killed, -1, "too late")
	for claims, want := range map[*api.TokenClaims]string{used: "ran\n", stopped: ""} {
		id := claims.GetContainerId()
		h.Acknowledge(id)
		eventually(t, "the container to be forgotten", func() bool { return h.find(id) == nil })
		h.Close()
		h.open()
		h.Start(claims, script("echo replayed"))
		if h.expect(id, nodeFault, -1, "already been used"); h.stdout(id) != want {
			t.Errorf("the output is %q, want %q", h.stdout(id), want)
		}
	}
}

func TestRestartsAtAnyMomentRunEachProgramOnce(t *testing.T) {
	inEachIsolation(t, func(t *testing.T, h *harness) {
		tally := filepath.Join(t.TempDir(), "tally")
		var ids []string
		for round := range 12 {
			for range 3 {
				ids = append(ids, h.start(script(`echo $BOBBIN_CONTAINER_ID >>`+tally+`; exit 7`)))
			}
			if round%2 == 1 {
				h.pid(ids[len(ids)-3])
			}
			h.Close()
			h.open()
		}
		for _, id := range ids {
			h.expect(id, exited, 7, "")
		}
		content, err := os.ReadFile(tally)
		if ran := slices.Sorted(strings.FieldsSeq(string(content))); err != nil || !slices.Equal(ran, ids) {
			t.Errorf("ran %v (%v), want each of %d once", ran, err, len(ids))
		}
	})
}

func TestANewerJournalIsRefused(t *testing.T) {
	t.Parallel()
	h := newHarness(t, cgroup.Group{})
	must(t, supervisor.Append(filepath.Join(h.Dir, h.claims().GetContainerId()), journal{Version: journalVersion + 1}))
	if _, err := Open(h.config); !errors.As(err, new(*ondisk.NewerError)) {
		t.Error("got", err)
	}
}

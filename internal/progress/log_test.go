package progress

import (
	"strings"
	"testing"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

func TestLogLinesAreForPeople(t *testing.T) {
	var out strings.Builder
	log := NewLogger(&out)
	log.Debug("hidden")
	log.Info("started")
	log.With("executor", 3).Warn("executor lost", "reason", "a\x1b\nb")
	if want := "started\nwarning: executor lost (executor: 3; reason: a\\x1b\\nb)\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestTheBarGivesWayToItsFigures(t *testing.T) {
	var out strings.Builder
	d := &Display{out: &out, width: func() int { return 60 }}
	d.Update(func() cm.Progress {
		return cm.Progress{Stages: []cm.StageProgress{{Label: "stage 0 (run)", Done: 50, Running: 2, Total: 100}}}
	})
	if want := "[======>      ] stage 0 (run): 50/100 tasks done, 2 running\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

package container

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestAStopDecidesTheCauseOnlyIfItReachedTheProgram(t *testing.T) {
	drained := &api.Exit{Cause: api.ExitCause_EXIT_CAUSE_DRAINED}
	for interrupted, want := range map[bool]api.ExitCause{true: drained.GetCause(), false: api.ExitCause_EXIT_CAUSE_EXITED} {
		var l lifecycle
		for _, e := range []event{prepared{}, started{7}, stopRequested{drained}, finished{&api.Exit{}, interrupted}} {
			e.apply(&l)
		}
		if l.exit.GetCause() != want || l.exit.GetCode() != 0 {
			t.Errorf("interrupted=%v: the exit is %v, want code 0 and %v", interrupted, l.exit, want)
		}
	}
}

// The world answers each effect with the events that it can lead to, in any order, amid stops and acknowledgements.
func TestLifecycleKeepsItsRulesInAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l lifecycle
		var recorded *api.Exit
		var alive, stopped bool
		done := map[effect]int{}
		pending := []event{rapid.SampledFrom([]event{prepared{}, failed{&api.Exit{Code: noCode}}}).Draw(t, "preparation")}
		for step := 0; l.phase != forgotten; step++ {
			var e event = acknowledged{}
			switch choice := rapid.IntRange(0, 3).Draw(t, "choice"); {
			case len(pending) > 0 && (choice < 2 || step > 20):
				e, pending = pending[0], pending[1:]
			case choice == 2 && step <= 20:
				e, stopped = stopRequested{&api.Exit{Cause: api.ExitCause_EXIT_CAUSE_PREEMPTED}}, true
			case step > 40:
				t.Fatal("the container is never forgotten")
			}
			if _, over := e.(finished); over {
				alive = false
			}
			for _, effect := range e.apply(&l) {
				done[effect]++
				switch {
				case effect == launch && stopped:
					t.Fatal("launched after a stop")
				case effect == launch:
					alive = true
					pending = append(pending, started{7}, finished{&api.Exit{}, rapid.Bool().Draw(t, "interrupted")})
				case effect == recordExit:
					recorded = l.exit
				case effect == clean:
					pending = append(pending, cleaned{})
				case effect == report && l.exit != nil && (alive || l.exit != recorded):
					t.Fatalf("reported %v while alive=%v and %v is recorded", l.exit, alive, recorded)
				case effect == forget && (len(pending) > 0 || done[report] == 0):
					t.Fatal("forgotten too early")
				}
			}
		}
		if slices.ContainsFunc([]effect{recordExit, clean, forget}, func(e effect) bool { return done[e] != 1 }) || done[launch] > 1 {
			t.Fatalf("effects were repeated or left out: %v", done)
		}
	})
}

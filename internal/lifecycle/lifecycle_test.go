package lifecycle

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestAStopDecidesTheCauseOnlyIfItReachedTheProgram(t *testing.T) {
	drained := &api.Exit{Cause: api.ExitCause_EXIT_CAUSE_DRAINED}
	for interrupted, want := range map[bool]api.ExitCause{true: drained.GetCause(), false: api.ExitCause_EXIT_CAUSE_EXITED} {
		var l State
		for _, e := range []Event{Prepared{}, Started{7}, StopRequested{drained}, Finished{&api.Exit{}, interrupted}} {
			e.Apply(&l)
		}
		if l.Exit.GetCause() != want || l.Exit.GetCode() != 0 {
			t.Errorf("interrupted=%v: the exit is %v, want code 0 and %v", interrupted, l.Exit, want)
		}
	}
}

// The world answers each effect with the events that it can lead to, in any order, amid stops and acknowledgements.
func TestLifecycleKeepsItsRulesInAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l State
		var recorded *api.Exit
		var alive, stopped bool
		done := map[Effect]int{}
		pending := []Event{rapid.SampledFrom([]Event{Prepared{}, Failed{&api.Exit{Code: NoCode}}}).Draw(t, "preparation")}
		for step := 0; l.Phase != Forgotten; step++ {
			var e Event = Acknowledged{}
			switch choice := rapid.IntRange(0, 3).Draw(t, "choice"); {
			case len(pending) > 0 && (choice < 2 || step > 20):
				e, pending = pending[0], pending[1:]
			case choice == 2 && step <= 20:
				e, stopped = StopRequested{&api.Exit{Cause: api.ExitCause_EXIT_CAUSE_PREEMPTED}}, true
			case step > 40:
				t.Fatal("the container is never forgotten")
			}
			if _, over := e.(Finished); over {
				alive = false
			}
			for _, effect := range e.Apply(&l) {
				done[effect]++
				switch {
				case effect == Launch && stopped:
					t.Fatal("launched after a stop")
				case effect == Launch:
					alive = true
					pending = append(pending, Started{7}, Finished{&api.Exit{}, rapid.Bool().Draw(t, "interrupted")})
				case effect == RecordExit:
					recorded = l.Exit
				case effect == Clean:
					pending = append(pending, Cleaned{})
				case effect == Report && l.Exit != nil && (alive || l.Exit != recorded):
					t.Fatalf("reported %v while alive=%v and %v is recorded", l.Exit, alive, recorded)
				case effect == Forget && (len(pending) > 0 || done[Report] == 0):
					t.Fatal("forgotten too early")
				}
			}
		}
		if slices.ContainsFunc([]Effect{RecordExit, Clean, Forget}, func(e Effect) bool { return done[e] != 1 }) || done[Launch] > 1 {
			t.Fatalf("effects were repeated or left out: %v", done)
		}
	})
}

package dag

import (
	"errors"
	"fmt"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
)

// The invariant: all of a stage's accepted work rests on one generation of each input.

var errAlreadySeen = errors.New("a rerun gave different records than those behind results that the program " +
	"has already seen; make the step repeatable, or save its output and read that")

// outputChanged handles a rerun whose fingerprint differs from the first run's.
func (s *Scheduler) outputChanged(st *stage) {
	s.rollBackReaders(st, errors.New("a rerun of "+st.String()+" gave different records"))
	if st.delivered {
		// The program has been told, so its later jobs may use the new records.
		st.undeliver()
		s.abort(st, errAlreadySeen)
	}
}

func (st *stage) undeliver() {
	if st.delivered {
		st.delivered = false
		for _, child := range st.children {
			child.undeliver()
		}
	}
}

// rollBackReaders starts a new generation of a stage, and undoes all that rests on the old.
func (s *Scheduler) rollBackReaders(st *stage, cause error) {
	st.generation = s.newGeneration()
	for _, reader := range inOrder(st.children) {
		if !reader.started || s.stages[reader.id] == nil {
			continue
		}
		if reader.sideEffects {
			s.abort(reader, fmt.Errorf("its tasks have side effects and cannot be rolled back, but %w", cause))
			continue
		}
		s.restart(reader)
		reader.started = false
		s.emit(events.Event{Type: events.StageRolledBack, Stage: reader.describe()}, cause)
		s.rollBackReaders(reader, cause)
	}
}

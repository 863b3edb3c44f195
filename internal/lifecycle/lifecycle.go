// Package lifecycle is the state machine of one container on a node: an event in, effects out.
package lifecycle

import "github.com/bobbin-cluster/bobbin/resourcemanager/api"

// Phase is where a container stands. It only ever moves forward.
type Phase int

const (
	Preparing Phase = iota // its folder, files and cgroup are being set up
	Running                // a supervisor has it
	Ended                  // its processes are gone, and its exit is settled
	Forgotten
)

// The events of a container's life.
type (
	Event interface{ Apply(*State) []Effect }

	Prepared      struct{}
	Failed        struct{ Exit *api.Exit } // it could not be prepared
	Started       struct{ Pid int }
	StopRequested struct{ Reason *api.Exit }
	// Finished means that the tree is gone. It was interrupted if a stop reached the program while it ran.
	Finished struct {
		Exit        *api.Exit
		Interrupted bool
	}
	Cleaned      struct{}
	Acknowledged struct{}
)

// Effect is something for the node to do.
type Effect int

const (
	Launch Effect = iota
	RecordStop
	CancelPreparation
	Terminate
	RecordExit
	Report
	Clean
	Forget
)

// State decides what happens to one container. It upholds three rules: an exit is reported
// only when nothing runs; it is recorded before it is reported, and never changes; and the record
// stays until the resource manager has the exit and the node holds nothing else of the container.
type State struct {
	Phase                 Phase
	Pid                   int
	Stop                  *api.Exit // the first reason given
	Exit                  *api.Exit
	cleaned, acknowledged bool
}

func (Prepared) Apply(l *State) []Effect {
	if l.Phase != Preparing {
		return nil
	}
	if l.Stop != nil {
		return l.end(l.stoppedWith(NoCode, 0))
	}
	l.Phase = Running
	return []Effect{Launch}
}

func (e Failed) Apply(l *State) []Effect {
	if l.Stop != nil { // The stop is probably what made it fail.
		return l.end(l.stoppedWith(NoCode, 0))
	}
	return l.end(e.Exit)
}

func (e Started) Apply(l *State) []Effect {
	if l.Phase != Running {
		return nil
	}
	l.Pid = e.Pid
	return []Effect{Report}
}

func (e StopRequested) Apply(l *State) []Effect {
	switch {
	case l.Phase == Ended:
		return []Effect{Report} // Whoever asks has not heard.
	case l.Phase == Forgotten || l.Stop != nil:
		return nil
	}
	l.Stop = e.Reason
	if l.Phase == Preparing {
		return []Effect{RecordStop, CancelPreparation}
	}
	return []Effect{RecordStop, Terminate}
}

func (e Finished) Apply(l *State) []Effect {
	// A program that met its memory limit has failed, even if it managed to exit first.
	if l.Stop != nil && (e.Interrupted || l.Stop.GetCause() == api.ExitCause_EXIT_CAUSE_MEMORY_LIMIT) {
		return l.end(l.stoppedWith(e.Exit.GetCode(), e.Exit.GetPeakMemoryBytes()))
	}
	return l.end(e.Exit)
}

func (Cleaned) Apply(l *State) []Effect {
	l.cleaned = l.Phase == Ended
	return l.forgetIfDone()
}

func (Acknowledged) Apply(l *State) []Effect {
	l.acknowledged = l.Phase == Ended
	return l.forgetIfDone()
}

func (l *State) stoppedWith(code int32, peakMemoryBytes int64) *api.Exit {
	return &api.Exit{Code: code, Cause: l.Stop.GetCause(), Diagnostics: l.Stop.GetDiagnostics(), PeakMemoryBytes: peakMemoryBytes}
}

func (l *State) end(exit *api.Exit) []Effect {
	if l.Phase >= Ended {
		return nil
	}
	l.Phase, l.Exit = Ended, exit
	return []Effect{RecordExit, Report, Clean}
}

func (l *State) forgetIfDone() []Effect {
	if l.Phase != Ended || !l.cleaned || !l.acknowledged {
		return nil
	}
	l.Phase = Forgotten
	return []Effect{Forget}
}

// NoCode is the exit code of a container whose program gave none.
const NoCode = -1

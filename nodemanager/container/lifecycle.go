package container

import "github.com/bobbin-cluster/bobbin/resourcemanager/api"

// phase is where a container stands. It only ever moves forward.
type phase int

const (
	preparing phase = iota // its folder, files and cgroup are being set up
	running                // a supervisor has it
	ended                  // its processes are gone, and its exit is settled
	forgotten
)

// The events of a container's life.
type (
	event interface{ apply(*lifecycle) []effect }

	prepared      struct{}
	failed        struct{ exit *api.Exit } // it could not be prepared
	started       struct{ pid int }
	stopRequested struct{ reason *api.Exit }
	// finished means that the tree is gone. It was interrupted if a stop reached the program while it ran.
	finished struct {
		exit        *api.Exit
		interrupted bool
	}
	cleaned      struct{}
	acknowledged struct{}
)

type effect int

const (
	launch effect = iota
	recordStop
	cancelPreparation
	terminate
	recordExit
	report
	clean
	forget
)

// lifecycle decides what happens to one container. It upholds three rules: an exit is reported
// only when nothing runs; it is recorded before it is reported, and never changes; and the record
// stays until the resource manager has the exit and the node holds nothing else of the container.
type lifecycle struct {
	phase                 phase
	pid                   int
	stop                  *api.Exit // the first reason given
	exit                  *api.Exit
	cleaned, acknowledged bool
}

func (prepared) apply(l *lifecycle) []effect {
	if l.phase != preparing {
		return nil
	}
	if l.stop != nil {
		return l.end(l.stoppedWith(noCode, 0))
	}
	l.phase = running
	return []effect{launch}
}

func (e failed) apply(l *lifecycle) []effect {
	if l.stop != nil { // The stop is probably what made it fail.
		return l.end(l.stoppedWith(noCode, 0))
	}
	return l.end(e.exit)
}

func (e started) apply(l *lifecycle) []effect {
	if l.phase != running {
		return nil
	}
	l.pid = e.pid
	return []effect{report}
}

func (e stopRequested) apply(l *lifecycle) []effect {
	switch {
	case l.phase == ended:
		return []effect{report} // Whoever asks has not heard.
	case l.phase == forgotten || l.stop != nil:
		return nil
	}
	l.stop = e.reason
	if l.phase == preparing {
		return []effect{recordStop, cancelPreparation}
	}
	return []effect{recordStop, terminate}
}

func (e finished) apply(l *lifecycle) []effect {
	// A program that met its memory limit has failed, even if it managed to exit first.
	if l.stop != nil && (e.interrupted || l.stop.GetCause() == api.ExitCause_EXIT_CAUSE_MEMORY_LIMIT) {
		return l.end(l.stoppedWith(e.exit.GetCode(), e.exit.GetPeakMemoryBytes()))
	}
	return l.end(e.exit)
}

func (cleaned) apply(l *lifecycle) []effect {
	l.cleaned = l.phase == ended
	return l.forgetIfDone()
}

func (acknowledged) apply(l *lifecycle) []effect {
	l.acknowledged = l.phase == ended
	return l.forgetIfDone()
}

func (l *lifecycle) stoppedWith(code int32, peakMemoryBytes int64) *api.Exit {
	return &api.Exit{Code: code, Cause: l.stop.GetCause(), Diagnostics: l.stop.GetDiagnostics(), PeakMemoryBytes: peakMemoryBytes}
}

func (l *lifecycle) end(exit *api.Exit) []effect {
	if l.phase >= ended {
		return nil
	}
	l.phase, l.exit = ended, exit
	return []effect{recordExit, report, clean}
}

func (l *lifecycle) forgetIfDone() []effect {
	if l.phase != ended || !l.cleaned || !l.acknowledged {
		return nil
	}
	l.phase = forgotten
	return []effect{forget}
}

// noCode is the exit code of a container whose program gave none.
const noCode = -1

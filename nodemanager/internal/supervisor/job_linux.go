package supervisor

import (
	"encoding/json"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/segments"
)

// job is a launch and the means to stop it.
type job struct {
	*Launch
	self    proc.ID
	stop    chan struct{}
	signals <-chan os.Signal
	reports *json.Encoder
}

// report tries both ways, since either is enough: the node manager may be down, or the disk full.
func (j *job) report(r Report) {
	_ = Append(j.Journal, r)
	_ = j.reports.Encode(r)
}

func (j *job) run() (outcome Outcome) {
	if err := Append(j.Journal, Report{Taken: true}); err != nil {
		return Outcome{Code: -1, Fault: err.Error()}
	}
	logFailures := make(chan struct{}, 2)
	var logs []*logPipe
	defer func() {
		for _, log := range logs {
			if err := log.finish(); err != nil {
				outcome.Fault = "cannot keep its output: " + err.Error()
			}
		}
	}()
	for _, stream := range []string{segments.Stdout, segments.Stderr} {
		log, err := j.newLogPipe(stream, logFailures)
		if err != nil {
			return Outcome{Code: -1, Fault: err.Error()}
		}
		logs = append(logs, log)
	}
	pid, err := j.start(logs[0].input, logs[1].input)
	if err != nil {
		if failure := j.withAccountsRights(func() { outcome = j.explain(err) }); failure != nil {
			return Outcome{Code: -1, Fault: "cannot take on its account: " + failure.Error()}
		}
		return outcome
	}
	program, _ := proc.Find(pid) // It cannot vanish before we reap it.
	j.report(Report{Program: &proc.ID{PID: pid, Start: program.Start}})
	return j.await(pid, logFailures)
}

// await returns once the program and all that it started are gone.
func (j *job) await(pid int, logFailures <-chan struct{}) (outcome Outcome) {
	ended, gone := make(chan syscall.WaitStatus, 1), make(chan struct{})
	stragglers := make(chan struct{})
	go reap(pid, ended, stragglers, gone)
	select {
	case <-gone:
	case <-stragglers:
	case <-j.stop:
		outcome.Interrupted = len(ended) == 0
	case <-j.signals:
		outcome.Interrupted = len(ended) == 0
	case <-logFailures:
	}
	j.terminate(gone)
	status := <-ended
	if outcome.Code = status.ExitStatus(); status.Signaled() {
		outcome.Signal = status.Signal()
		outcome.Code = 128 + int(outcome.Signal)
	}
	return outcome
}

// reap collects children until there are none. It closes stragglers if some outlive the program.
func reap(program int, ended chan<- syscall.WaitStatus, stragglers, gone chan<- struct{}) {
	defer close(gone)
	for flags := 0; ; {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, flags|syscall.WALL, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid == 0:
			close(stragglers)
			flags = 0
		case pid == program:
			ended <- status
			program, flags = -1, syscall.WNOHANG
		}
	}
}

// terminate sends the tree TERM and, after the grace, KILL until it is gone.
func (j *job) terminate(gone <-chan struct{}) {
	signalAll := func(signals ...syscall.Signal) {
		for _, p := range proc.Scan().Descendants(j.self) {
			for _, s := range signals {
				p.Signal(s)
			}
		}
	}
	goneWithin := func(wait time.Duration) bool {
		select {
		case <-gone:
			return true
		case <-time.After(wait):
			return false
		}
	}
	select {
	case <-gone:
		return
	default:
	}
	signalAll(syscall.SIGTERM, syscall.SIGCONT) // A stopped process must run to hear TERM.
	for wait, round := j.Grace, 1; !goneWithin(wait); round++ {
		if round > 1 { // Not sooner, since a refused fork reads as the process limit in the container's exit.
			j.Group.StopForks()
		}
		signalAll(syscall.SIGKILL)
		wait = min(time.Duration(round)*5*time.Millisecond, time.Second)
	}
}

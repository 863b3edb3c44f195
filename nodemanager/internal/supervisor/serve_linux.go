package supervisor

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/segments"
)

// processName is the argv[0] that makes a binary a supervisor.
const processName = "bobbin-supervisor"

// Taking over here, and not in main, spares each supervisor the time and memory that the
// rest of the binary's packages take to initialize.
func init() {
	if len(os.Args) > 0 && os.Args[0] == processName {
		if err := serve(); err != nil {
			os.Exit(1)
		}
		syscall.Exit(0) // os.Exit would linger for a second in a build with the race detector.
	}
}

// job is a launch and the means to stop it.
type job struct {
	*Launch
	self    proc.ID
	stop    chan struct{}
	signals <-chan os.Signal
	reports *json.Encoder
}

// serve runs launches from the socket on standard input until the node manager hangs up.
func serve() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	self, err := proc.Find(os.Getpid())
	if err != nil {
		return err
	}
	_ = os.WriteFile("/proc/self/comm", []byte(processName), 0) // Only for ps, which would show "exe".
	// A node manager that has adopted this process stops its program with TERM.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if err := sealDescriptors(); err != nil {
		return err
	}
	socket := os.Stdin

	jobs := make(chan *job)
	go func() {
		defer close(jobs)
		stop := func() {}
		for requests := json.NewDecoder(socket); ; {
			var r request
			if requests.Decode(&r) != nil {
				return
			}
			if r.Launch == nil {
				stop()
				continue
			}
			j := &job{r.Launch, self.ID, make(chan struct{}), signals, json.NewEncoder(socket)}
			stop = sync.OnceFunc(func() { close(j.stop) })
			jobs <- j
		}
	}()
	for j := range jobs {
		outcome := j.run()
		j.report(Report{Outcome: &outcome})
	}
	return nil
}

// sealDescriptors keeps from containers whatever the node manager inherited from those who started it.
func sealDescriptors() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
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
		return j.explain(err)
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
		j.Group.StopForks()
		signalAll(syscall.SIGKILL)
		wait = min(time.Duration(round)*5*time.Millisecond, time.Second)
	}
}

// logPipe copies one of the program's streams to its log.
type logPipe struct {
	input, output *os.File
	done          chan error
}

func (j *job) newLogPipe(stream string, failures chan<- struct{}) (*logPipe, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if j.Credential != nil {
		// Opening /dev/stdout takes the pipe's owner; all else works without.
		_ = input.Chown(int(j.Credential.Uid), int(j.Credential.Gid))
	}
	pipe := &logPipe{input, output, make(chan error, 1)}
	go func() {
		defer output.Close()
		log := segments.NewWriter(j.LogDir, stream, j.LogLimitBytes)
		err := copyLazily(log, output)
		if err = errors.Join(err, log.Close()); err != nil {
			failures <- struct{}{}
		}
		pipe.done <- err
	}()
	return pipe, nil
}

// copyLazily allocates a large buffer only for a program that has much to say.
func copyLazily(to io.Writer, from io.Reader) error {
	for buffer := make([]byte, 512); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return nil //nolint:nilerr // The end of the pipe, or finish's deadline.
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
		if n == len(buffer) && n < 64<<10 {
			buffer = make([]byte, 64<<10)
		}
	}
}

// finish waits for the last output. The deadline is for a pipe that was passed out of the tree.
func (p *logPipe) finish() error {
	_ = p.input.Close()
	_ = p.output.SetReadDeadline(time.Now().Add(10 * time.Second))
	return <-p.done
}

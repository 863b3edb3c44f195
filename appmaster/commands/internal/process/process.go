// Package process runs commands within limits, and sees to it that none outlives its
// task or this program.
//
// Each command gets a process group and, where there are cgroups, the cgroup of a slot,
// which one command after another uses.
package process

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/units"
)

// The exit codes that shells and timeout(1) use.
const (
	codeTimedOut      = 124
	codeNotExecutable = 126
	codeNotFound      = 127
	codeSignalled     = 128
)

// leftoverWait is how long a command's children may go on writing after it has exited.
const leftoverWait = time.Second

// Command is what to run. Its output is copied by two goroutines at once.
type Command struct {
	// Argv names the program by a path, or by a name in the PATH of Env.
	Argv, Env []string
	Dir       string
	Limits    Limits
	// Stdin, if set, writes the input, on a goroutine of its own. A command may stop reading.
	Stdin func(io.Writer) error
	// Stdout is written on the goroutine that called Run.
	Stdout, Stderr io.Writer
}

// Limits bounds a command with all its children. A zero field is no bound.
type Limits struct {
	Cores       int
	MemoryBytes int64
	Time        time.Duration
}

// ExitError is the error of a command that did not succeed.
type ExitError struct {
	// Code is what a shell would report.
	Code   int
	Reason string
}

func (f *ExitError) Error() string { return f.Reason }

// Terminated reports whether the command looks to have been ended from outside.
func (f *ExitError) Terminated() bool {
	signal := syscall.Signal(f.Code - codeSignalled)
	return signal == syscall.SIGTERM || signal == syscall.SIGKILL
}

func overMemory(limit int64) *ExitError {
	reason := "killed, as its machine ran out of memory"
	if limit > 0 {
		reason = "killed at its memory limit of " + units.FormatSize(limit)
	}
	return &ExitError{codeSignalled + int(syscall.SIGKILL), reason}
}

// Run returns once the command and its children are gone. The error is a [*ExitError] if
// the command is to blame.
func (r *Runner) Run(ctx context.Context, command Command) error {
	path, err := r.find(command)
	if err != nil {
		return err
	}
	s, err := r.take(command.Limits)
	if err != nil {
		return err
	}
	defer r.give(s)
	streams, err := openStreams(command.Stdin != nil, r.null)
	if err != nil {
		return err
	}
	defer streams.close()
	pid, err := s.start(path, command, streams.theirs)
	streams.closeTheirs()
	if err != nil {
		return startFailure(command, err)
	}
	return (&running{Command: command, slot: s, pid: pid}).attend(ctx, streams)
}

// FolderError says why the working folder cannot be entered.
type FolderError struct{ Cause error }

func (e *FolderError) Error() string { return "entering the working folder: " + e.Cause.Error() }

func checkFolder(dir string) error {
	if err := unix.Access(cmp.Or(dir, ".")+"/.", unix.X_OK); err != nil {
		return &FolderError{err}
	}
	return nil
}

func startFailure(command Command, err error) error {
	if err := checkFolder(command.Dir); err != nil {
		return err
	}
	errno, ok := errors.AsType[syscall.Errno](err)
	if _, ofGroup := errors.AsType[*fs.PathError](err); !ok || ofGroup {
		return fmt.Errorf("starting %s: %w", command.Argv[0], err)
	}
	switch errno {
	case syscall.ENOENT:
		if savedOnWindows(command) {
			return &ExitError{codeNotExecutable, command.Argv[0] + ": its #! line ends in a carriage return; save it with Unix line ends"}
		}
		return &ExitError{codeNotFound, command.Argv[0] + ": there is no such program, or no interpreter of the name in its #! line"}
	case syscall.ENOEXEC:
		return &ExitError{codeNotExecutable, command.Argv[0] + ": it is neither a program for this machine nor a script that begins with #!"}
	default:
		return &ExitError{codeNotExecutable, fmt.Sprintf("%s cannot be started: %v", command.Argv[0], errno)}
	}
}

// savedOnWindows reports whether the program is a script whose first line ends in CRLF.
func savedOnWindows(command Command) bool {
	path := command.Argv[0]
	if !filepath.IsAbs(path) {
		path = filepath.Join(command.Dir, path)
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadSlice('\n')
	return bytes.HasPrefix(line, []byte("#!")) && bytes.HasSuffix(line, []byte("\r\n"))
}

// attend moves a command's streams until its end.
func (c *running) attend(ctx context.Context, streams *streams) error {
	defer c.watch(ctx)()
	var helpers sync.WaitGroup
	var status syscall.WaitStatus
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		for {
			if _, err := syscall.Wait4(c.pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
				break
			}
		}
		streams.endBy(time.Now().Add(leftoverWait))
	}()
	if c.Stdin != nil {
		helpers.Go(func() { c.abortOn(streams.feed(c.Stdin)) })
	}
	helpers.Go(func() { c.abortOn(drain(c.Stderr, streams.stderr, c.slot.buffers[0][:])) })
	c.abortOn(drain(c.Stdout, streams.stdout, c.slot.buffers[1][:]))
	<-exited
	helpers.Wait()

	cause := c.finish()
	switch {
	case c.slot.ranOutOfMemory() && cause == nil:
		return overMemory(c.Limits.MemoryBytes)
	case cause != nil:
		return cause
	case status.Signaled():
		return &ExitError{codeSignalled + int(status.Signal()), "killed by " + unix.SignalName(status.Signal())}
	case status.ExitStatus() != 0:
		return &ExitError{status.ExitStatus(), fmt.Sprintf("exit code %d", status.ExitStatus())}
	}
	return nil
}

// streams holds both ends of a command's standard files.
type streams struct {
	theirs                []uintptr
	unclosed              []int
	stdin, stdout, stderr *os.File
}

func openStreams(withInput bool, null *os.File) (s *streams, err error) {
	s = &streams{}
	if withInput {
		s.stdin, err = s.pipe(1)
	} else {
		s.theirs = append(s.theirs, null.Fd())
	}
	if err == nil {
		s.stdout, err = s.pipe(0)
	}
	if err == nil {
		s.stderr, err = s.pipe(0)
	}
	if err != nil {
		s.closeTheirs()
		s.close()
		return nil, fmt.Errorf("making a pipe: %w", err)
	}
	return s, nil
}

// pipe returns one end, which takes deadlines, and keeps the other for the command.
func (s *streams) pipe(ours int) (*os.File, error) {
	var ends [2]int
	if err := openPipe(ends[:]); err != nil {
		return nil, err
	}
	s.theirs, s.unclosed = append(s.theirs, uintptr(ends[1-ours])), append(s.unclosed, ends[1-ours])
	_, _ = unix.FcntlInt(uintptr(ends[ours]), unix.F_SETFL, unix.O_NONBLOCK) // It cannot fail on a fresh pipe.
	return os.NewFile(uintptr(ends[ours]), "pipe"), nil
}

func (s *streams) closeTheirs() {
	for _, fd := range s.unclosed {
		_ = syscall.Close(fd)
	}
}

func (s *streams) close() {
	for _, file := range []*os.File{s.stdin, s.stdout, s.stderr} {
		_ = file.Close()
	}
}

func (s *streams) endBy(deadline time.Time) {
	for _, file := range []*os.File{s.stdin, s.stdout, s.stderr} {
		_ = file.SetDeadline(deadline) // One that is absent or closed needs none.
	}
}

func (s *streams) feed(write func(io.Writer) error) error {
	err := write(s.stdin)
	if err == nil || errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrDeadlineExceeded) {
		return s.stdin.Close()
	}
	return err // The input stays open, so that the command cannot take a part for the whole.
}

// mostBuffered is the most that Linux lets a pipe hold by default.
const mostBuffered = 1 << 20

// drain copies a pipe to its end or its deadline. A slow writer can outlast the deadline,
// so what the pipe holds then is still copied.
func drain(to io.Writer, pipe *os.File, buffer []byte) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{pipe}, buffer)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	raw, err := pipe.SyscallConn()
	for left := mostBuffered; left > 0 && err == nil; {
		n := 0
		if err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) }); n <= 0 {
			break
		}
		_, err = to.Write(buffer[:n])
		left -= n
	}
	return err
}

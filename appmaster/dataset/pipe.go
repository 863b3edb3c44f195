package dataset

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/blocks"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

// Pipe runs a command once per task, writes the records to its standard input as lines,
// and makes a record of each line of its standard output. The task fails, with the end of
// the command's standard error, unless the command exits with 0.
//
// The command is not shell text. It runs among the application's --files, with the task's
// partition in $BOBBIN_PARTITION.
func Pipe(d Dataset[string], command string, args ...string) Dataset[string] {
	d.b.Note(fmt.Appendf(nil, "%q %q", command, args))
	return narrow(d, "pipe", func(t *Task, in Batches[string], emit func([]string) error) error {
		p, err := startPipe(t, command, args, unlessKilled(t, emit))
		if err != nil {
			return fmt.Errorf("pipe: %w", err)
		}
		defer p.stop()
		if err := until(in, p.send); err != nil {
			return err
		}
		return p.finish()
	})
}

// pipe is a running command. Two goroutines move its bytes, while the steps before and
// after it stay on the task's.
type pipe struct {
	cmd    *exec.Cmd
	cancel context.CancelFunc
	stderr tail
	out    *buffer[string]

	input   chan []byte
	closed  bool
	refused chan struct{} // closed when the command takes no more input
	output  chan string   // runs of whole lines
	readErr error         // set before output is closed
}

func startPipe(t *Task, command string, args []string, emit func([]string) error) (*pipe, error) {
	ctx, cancel := context.WithCancel(t.Context)
	p := &pipe{
		cmd: exec.CommandContext(ctx, command, args...), cancel: cancel, out: newBuffer(emit),
		input: make(chan []byte, 2), refused: make(chan struct{}), output: make(chan string, 2),
	}
	p.cmd.Dir, p.cmd.Stderr = t.Worker.FilesDir, &p.stderr
	p.cmd.Env = append(p.cmd.Environ(), "BOBBIN_PARTITION="+strconv.Itoa(t.Partition))
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.Cancel = func() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }
	p.cmd.WaitDelay = time.Second
	stdin, inErr := p.cmd.StdinPipe()
	stdout, outErr := p.cmd.StdoutPipe()
	err := cmp.Or(inErr, outErr)
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = stdout.Close() }) // a detached child may hold it open
	go p.write(stdin)
	go p.read(ctx, stdout)
	return p, nil
}

// write gives up quietly, as a command such as head may stop reading and still succeed.
func (p *pipe) write(stdin io.WriteCloser) {
	defer close(p.refused)
	defer stdin.Close()
	for lines := range p.input {
		if _, err := stdin.Write(lines); err != nil {
			return
		}
	}
}

func (p *pipe) read(ctx context.Context, stdout io.Reader) {
	defer close(p.output)
	runs := bufio.NewScanner(stdout)
	runs.Buffer(make([]byte, blocks.TargetSize), maxLine)
	runs.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.LastIndexByte(data, '\n') + 1
		if atEOF {
			end = len(data)
		}
		if end == 0 {
			return 0, nil, nil
		}
		return end, data[:end], nil
	})
	for runs.Scan() {
		select {
		case p.output <- runs.Text():
		case <-ctx.Done():
		}
	}
	if p.readErr = runs.Err(); p.readErr != nil {
		p.cancel()
	}
}

// send passes on the command's output while it waits, or both ends could block for ever.
func (p *pipe) send(batch []string) (more bool, err error) {
	lines, err := text.AppendLines(nil, batch)
	if err != nil {
		return false, Permanent(fmt.Errorf("pipe: %w", err))
	}
	for output := p.output; p.out.err == nil; {
		select {
		case p.input <- lines:
			return true, nil
		case <-p.refused:
			return false, nil
		case run, ok := <-output:
			if p.emit(run); !ok {
				output = nil
			}
		}
	}
	return false, p.out.err
}

func (p *pipe) emit(run string) {
	for run != "" {
		var line string
		line, run = text.CutLine(run)
		p.out.add(line)
	}
	p.out.pass()
}

func (p *pipe) closeInput() {
	if !p.closed {
		p.closed = true
		close(p.input)
	}
}

func (p *pipe) finish() error {
	p.closeInput()
	for run := range p.output {
		if p.emit(run); p.out.err != nil {
			return p.out.err
		}
	}
	err := p.cmd.Wait()
	if errors.Is(err, exec.ErrWaitDelay) { // it succeeded, and only its standard error is still open
		err = nil
	}
	if err = cmp.Or(p.readErr, err); err == nil {
		return nil
	}
	if said := strings.TrimSpace(string(p.stderr)); said != "" {
		return fmt.Errorf("pipe: %s: %w: %q", p.cmd.Args[0], err, said)
	}
	return fmt.Errorf("pipe: %s: %w", p.cmd.Args[0], err)
}

// stop ends the command and its children, if finish has not seen it exit.
func (p *pipe) stop() {
	p.closeInput()
	p.cancel()
	if p.cmd.ProcessState == nil {
		_ = p.cmd.Wait() // the task already has the error that brought it here
	}
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const kept = 1 << 10
	*t = append(*t, data[max(len(data)-kept, 0):]...)
	*t = (*t)[max(len(*t)-kept, 0):]
	return len(data), nil
}

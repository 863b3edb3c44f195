package commands

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/commands/internal/process"
	"github.com/bobbin-cluster/bobbin/appmaster/commands/internal/tasklog"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// stepArgs is a step as executors know it. Each task is handed its own index and item, so
// no executor holds a list.
type stepArgs struct {
	Name    string
	Argv    []string
	Script  string
	Many    bool
	Tasks   int
	Limits  Limits
	Caps    []graph.Cap
	Setting setting
	// Logged has executors write the tasks' output to their own, which the cluster keeps.
	Logged bool
}

type input struct {
	Index int64
	Item  string
}

// inputs returns the function from a task's position to its input.
func (s *Step) inputs() func(position int) input {
	indexAt := s.indices().indexer()
	return func(position int) input {
		in := input{Index: indexAt(position)}
		if s.Each {
			in.Item = s.Items[position]
		} else if s.many() {
			in.Item = strconv.FormatInt(in.Index, 10)
		}
		return in
	}
}

// piece is some of a task's output. The last one of a task that failed has its exit code.
type piece struct {
	Stdout, Stderr []byte
	Code           int
}

var stepJob = graph.Define("commands", func(b *graph.Builder, args stepArgs) graph.Action[struct{}] {
	needs := graph.Needs{Cores: args.Limits.Cores, MemoryBytes: args.Limits.reservedBytes(), Resources: args.Limits.Resources, Caps: args.Caps}
	at := &place{setting: args.Setting, application: b.Environment().ApplicationID}
	return graph.Action[struct{}]{
		Final:       b.Node(graph.Node{Name: cmp.Or(args.Name, "run"), Partitions: args.Tasks, Needs: needs}),
		Task:        func(t *graph.Task) ([]byte, error) { return args.runTask(t, at) },
		SideEffects: true,
		Drive: func(runner graph.Runner, plan *graph.Plan) (struct{}, error) {
			_, err := graph.RunAll(runner, plan)
			return struct{}{}, err
		},
	}
})

// reservedBytes includes the executor's own memory, since a task may be alone on one.
func (l *Limits) reservedBytes() int64 {
	if l.MemoryBytes == 0 {
		return 0
	}
	return l.MemoryBytes + executorBytes
}

// shutdownWait is how long a task that was terminated waits to see whether its executor was too.
const shutdownWait = 250 * time.Millisecond

func (a *stepArgs) runTask(t *graph.Task, at *place) ([]byte, error) {
	in, err := codec.Unmarshal[input](t.Input)
	if err != nil {
		return nil, err
	}
	out := &capture{task: t}
	if a.Logged {
		out.label = tasklog.Label(a.Name, in.Index)
	}
	err = at.run(t, process.Command{
		Argv:   a.argv(in.Item),
		Env:    []string{envIndex + "=" + strconv.FormatInt(in.Index, 10), envItem + "=" + in.Item, envStep + "=" + a.Name},
		Limits: process.Limits{Cores: a.Limits.Cores, MemoryBytes: a.Limits.MemoryBytes, Time: a.Limits.Timeout},
		Stdout: captured{out, &out.unsent.Stdout}, Stderr: captured{out, &out.unsent.Stderr},
	})
	last := out.close(err)
	if failure, ok := errors.AsType[*process.ExitError](err); ok {
		// A node that takes a container back signals all its processes. That is no failure of the command's.
		if last.Code = failure.Code; failure.Terminated() {
			select {
			case <-t.Context.Done():
			case <-time.After(shutdownWait):
			}
		}
	}
	data, encodingErr := codec.Marshal(last)
	return data, cmp.Or(err, encodingErr)
}

func (a *stepArgs) argv(item string) []string {
	switch {
	case a.Script != "":
		return shellCommand(a.Script)
	case a.Many:
		return substitute(a.Argv, item)
	}
	return a.Argv
}

func shellCommand(script string) []string { return []string{"/bin/sh", "-c", "--", script} }

func substitute(argv []string, item string) []string {
	filled := make([]string, len(argv))
	for i, arg := range argv {
		filled[i] = strings.ReplaceAll(arg, placeholder, item)
	}
	return filled
}

// Output leaves a running task when there is this much of it, or it is this old. Most
// short tasks end first, and theirs travels with the result.
const (
	sendBytes = 64 << 10
	sendAfter = 100 * time.Millisecond
)

// capture gathers a task's output and sends it to the driver. While the driver is behind,
// the command's writes block.
type capture struct {
	task *graph.Task
	// label is empty unless the output is logged too.
	label string

	mu     sync.Mutex
	unsent piece
	timer  *time.Timer
	err    error
}

type captured struct {
	*capture
	stream *[]byte
}

func (c captured) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if *c.stream = append(*c.stream, data...); len(*c.stream) >= sendBytes {
		c.send()
	} else if c.timer == nil {
		c.timer = time.AfterFunc(sendAfter, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.timer = nil
			c.send()
		})
	}
	return len(data), c.err
}

func (c *capture) send() {
	if len(c.unsent.Stdout)+len(c.unsent.Stderr) == 0 {
		return
	}
	c.log("")
	data, err := codec.Marshal(c.unsent)
	c.unsent.Stdout, c.unsent.Stderr = c.unsent.Stdout[:0], c.unsent.Stderr[:0]
	if err == nil {
		err = c.task.Send(data)
	}
	// A task that is being killed keeps its grace, and its last words still reach the log.
	if c.task.Context.Err() == nil {
		c.err = cmp.Or(c.err, err)
	}
}

// close returns what has not been sent.
func (c *capture) close(failure error) piece {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
	remark := ""
	if failure != nil {
		remark = failedTry(c.task.Attempt, c.task.Worker.Node, failure.Error())
	}
	c.log(remark)
	last := c.unsent
	c.unsent = piece{}
	return last
}

func (c *capture) log(remark string) {
	if c.label != "" {
		_ = c.unsent.log(os.Stdout, os.Stderr, c.label, remark) // The driver gets the output all the same.
	}
}

func failedTry(attempt int, node, cause string) string {
	return fmt.Sprintf("try %d on %s: %s", attempt+1, node, cause)
}

// log writes each stream in one call, so that other tasks' lines cannot cut in.
func (p *piece) log(stdout, stderr io.Writer, label, remark string) (err error) {
	if len(p.Stdout) > 0 {
		_, err = stdout.Write(tasklog.Append(nil, label, p.Stdout))
	}
	lines := tasklog.Append(nil, label, p.Stderr)
	if remark != "" {
		lines = tasklog.AppendRemark(lines, label, remark)
	}
	if len(lines) > 0 && err == nil {
		_, err = stderr.Write(lines)
	}
	return err
}

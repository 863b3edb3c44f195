package commands

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/commands/internal/tasklog"
	"github.com/bobbin-cluster/bobbin/internal/applogs"
	"github.com/bobbin-cluster/bobbin/internal/segments"
	"github.com/bobbin-cluster/bobbin/internal/sleep"
	"github.com/bobbin-cluster/bobbin/internal/submit"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/internal/userstate"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// Task picks the output of one task.
type Task struct {
	// Step may be empty, for the tasks with that index in every step.
	Step  string
	Index int64
}

// ParseTask reads 17, work:17, or merge for a step that is one command.
func ParseTask(text string) (Task, error) {
	step, index, both := strings.Cut(text, ":")
	if !both && strings.Trim(text, "0123456789") == "" {
		step, index = "", text
	} else if !both {
		index = "1"
	}
	n, err := strconv.ParseUint(index, 10, 63)
	if err != nil || step != "" && !isStepName(step) {
		return Task{}, fmt.Errorf("%q names no task: want an index, STEP:INDEX, or the name of a step that is one command", text)
	}
	return Task{step, int64(n)}, nil
}

// LogQuery says which of an application's kept output to show.
type LogQuery struct {
	Profile, Application string
	// Task is nil for all of it, which only [KeptHere] applications allow.
	Task *Task
	// Stream is "stdout", "stderr", or empty for both.
	Stream string
	Follow bool
}

// KeptHere reports whether an application's output is in the user's state folder, as it is
// for one that ran with no resource manager.
func KeptHere(application string) bool { return userstate.FindApplication(application) != nil }

// Show writes the output to out, and remarks on it, such as how each try failed, to remarks.
func (q LogQuery) Show(ctx context.Context, out, remarks io.Writer) (err error) {
	s := &search{LogQuery: q, out: out, remarks: remarks, finders: map[[2]string]io.Writer{}}
	if q.Task != nil {
		s.label = tasklog.Label(q.Task.Step, q.Task.Index)
	}
	if local := userstate.FindApplication(q.Application); local != nil {
		err = s.readFolder(ctx, local)
	} else {
		err = s.readCluster(ctx)
	}
	if s.dropped > 0 {
		fmt.Fprintf(remarks, "the oldest %s of the application's output is no longer kept\n", units.FormatSize(s.dropped))
	}
	if err == nil && q.Task != nil && s.shown == "" {
		return fmt.Errorf("%s has no output from a task %s: there is no such task, or it has not run, or it wrote nothing", q.Application, s.label)
	}
	return err
}

type search struct {
	LogQuery
	label        string
	out, remarks io.Writer

	mu sync.Mutex
	// finders has one for each stream of each source.
	finders map[[2]string]io.Writer
	// shown is the label of the last line that matched.
	shown   string
	dropped int64
}

func (s *search) finder(source, stream string) io.Writer {
	key := [2]string{source, stream}
	switch {
	case s.Stream != "" && s.Stream != stream:
		return io.Discard
	case s.Task == nil:
		return s.out
	case s.finders[key] == nil:
		s.finders[key] = &tasklog.Finder{Wanted: s.wanted, Output: s.out, Remarks: s.remarks}
	}
	return s.finders[key]
}

func (s *search) wanted(label []byte) bool {
	step := len(label) - len(s.label)
	if step < 0 || string(label[step:]) != s.label || step > 0 && (s.Task.Step != "" || label[step-1] != ':') {
		return false
	}
	if string(label) != s.shown {
		if s.shown = string(label); step > 0 {
			fmt.Fprintf(s.remarks, "==> %q <==\n", label)
		}
	}
	return true
}

const followInterval = 200 * time.Millisecond

func (s *search) readFolder(ctx context.Context, app *userstate.Application) error {
	offsets := map[string]int64{}
	for {
		more := s.Follow && app.Running()
		for _, stream := range []string{segments.Stdout, segments.Stderr} {
			end, dropped, err := app.ReadLog(stream, offsets[stream], s.finder("", stream))
			if err != nil {
				return err
			}
			offsets[stream], s.dropped = end, s.dropped+dropped
		}
		if !more {
			return nil
		}
		if err := sleep.For(ctx, followInterval); err != nil {
			return err
		}
	}
}

func (s *search) readCluster(ctx context.Context) error {
	if _, err := api.ParseApplicationID(s.Application); err != nil {
		return submit.NotKept(s.Application)
	}
	c, err := client.Connect(client.Options{Profile: s.Profile})
	if err != nil {
		return err
	}
	defer c.Close()
	app, err := c.Status(ctx, s.Application)
	if err != nil {
		return err
	}
	// A master's output is the tasks' own, bare, and could pass for any task's.
	masters := map[string]bool{}
	for _, attempt := range app.Attempts {
		masters[attempt.MasterContainerId] = true
	}
	receive := func(o client.Output) error {
		if masters[o.Container] {
			return nil
		}
		stream := segments.Stdout
		if o.Stream == api.LogStream_LOG_STREAM_STDERR {
			stream = segments.Stderr
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.dropped += o.DroppedBytes
		_, err := s.finder(o.Container, stream).Write(o.Data)
		return err
	}
	return applogs.Show(ctx, c, applogs.Selection{Application: s.Application, Follow: s.Follow, Receive: receive}, io.Discard)
}

package commands

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/appmaster/commands/internal/process"
	"github.com/bobbin-cluster/bobbin/appmaster/commands/internal/tasklog"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

const (
	pipeBytes    = 64 * units.KiB
	maxLineBytes = 128 * units.MiB
	batchRecords = 512
	maxCounters  = 1000
	// lastWordsBytes is how much of a failed command's stderr its error quotes.
	lastWordsBytes = units.KiB
)

// filter is one run of a stream's mapper, combiner or reducer.
type filter struct {
	role, script string
	mapSide      bool
	// file is the one that a mapper reads.
	file   string
	stdin  func(io.Writer) error
	stdout io.Writer
}

func (s *streaming) pipe(t *dataset.Task, f filter) error {
	partition, stage := strconv.Itoa(t.Partition), "reduce"
	if f.mapSide {
		stage = "map"
	}
	env := []string{
		envIndex + "=" + partition, "mapreduce_task_partition=" + partition, "mapreduce_task_ismap=" + strconv.FormatBool(f.mapSide),
		"mapreduce_job_id=" + s.place.application, "mapreduce_job_reduces=" + strconv.Itoa(s.Reducers),
	}
	if f.file != "" {
		env = append(env, "mapreduce_map_input_file="+f.file, "map_input_file="+f.file)
	}
	said := &reporter{label: tasklog.Label(stage, int64(t.Partition)), log: os.Stderr, counters: map[string]int64{}}
	err := s.place.run(t, process.Command{Argv: shellCommand(f.script), Env: env, Stdin: f.stdin, Stdout: f.stdout, Stderr: said})
	err = cmp.Or(err, said.close())
	for name, n := range said.counters {
		t.Count(name, n)
	}
	failure, ok := errors.AsType[*process.ExitError](err)
	if !ok {
		return err
	}
	subject := "the " + f.role
	if f.file != "" {
		subject += " of " + f.file
	}
	if words := bytes.TrimSpace(said.lastWords); len(words) > 0 {
		return fmt.Errorf("%s: %w, after %q", subject, failure, words)
	}
	return fmt.Errorf("%s: %w", subject, failure)
}

// recordWriter makes a record of each line.
type recordWriter struct {
	emit       func([]record) error
	unfinished []byte
	batch      []record
}

func (w *recordWriter) Write(data []byte) (int, error) {
	end := bytes.LastIndexByte(data, '\n') + 1
	if len(w.unfinished) > maxLineBytes {
		return 0, dataset.Permanent(fmt.Errorf("a command wrote a line of more than %s", units.FormatSize(maxLineBytes)))
	}
	run := ""
	if end > 0 {
		run, w.unfinished = string(w.unfinished)+string(data[:end]), w.unfinished[:0]
	}
	w.unfinished = append(w.unfinished, data[end:]...)
	return len(data), w.take(run)
}

func (w *recordWriter) take(run string) error {
	for run != "" {
		for w.batch = w.batch[:0]; run != "" && len(w.batch) < batchRecords; {
			var line string
			line, run = text.CutLine(run)
			tab := strings.IndexByte(line, '\t')
			if tab < 0 {
				tab = len(line)
			}
			w.batch = append(w.batch, record{Key: line[:tab], Value: line[tab:]})
		}
		if err := w.emit(w.batch); err != nil {
			return err
		}
	}
	return nil
}

// close takes a last line that has no end, unless the command failed.
func (w *recordWriter) close(failure error) error {
	if failure != nil {
		return failure
	}
	return w.take(string(w.unfinished))
}

// lineEnder ends the last line, so that parts can be joined.
type lineEnder struct {
	to      io.Writer
	midLine bool
}

func (w *lineEnder) Write(data []byte) (int, error) {
	if len(data) > 0 {
		w.midLine = data[len(data)-1] != '\n'
	}
	return w.to.Write(data)
}

func (w *lineEnder) end() (err error) {
	if w.midLine {
		_, err = w.Write([]byte{'\n'})
	}
	return err
}

// reporter is a command's stderr. It adds up lines of the form
// reporter:counter:GROUP,NAME,AMOUNT and logs the rest.
type reporter struct {
	label string
	log   io.Writer

	counters   map[string]int64
	unfinished []byte
	lastWords  []byte
}

func (r *reporter) Write(data []byte) (int, error) {
	r.unfinished = append(r.unfinished, data...)
	end := bytes.LastIndexByte(r.unfinished, '\n') + 1
	if len(r.unfinished)-end > pipeBytes {
		end = len(r.unfinished)
	}
	err := r.take(r.unfinished[:end])
	r.unfinished = append(r.unfinished[:0], r.unfinished[end:]...)
	return len(data), err
}

func (r *reporter) close() error { return r.take(r.unfinished) }

func (r *reporter) take(lines []byte) error {
	var rest []byte
	for line := range bytes.Lines(lines) {
		if name, amount, ok := parseCounter(line); ok {
			r.counters[name] += amount
		} else if !bytes.HasPrefix(line, []byte("reporter:status:")) {
			rest = append(rest, line...)
		}
	}
	if len(rest) > 0 {
		_, _ = r.log.Write(tasklog.Append(nil, r.label, rest)) // The job does not depend on its log.
		r.lastWords = append(r.lastWords, rest...)
		r.lastWords = r.lastWords[max(len(r.lastWords)-lastWordsBytes, 0):]
	}
	if len(r.counters) > maxCounters {
		return dataset.Permanent(fmt.Errorf("a command reported more than %d counters", maxCounters))
	}
	return nil
}

func parseCounter(line []byte) (name string, amount int64, ok bool) {
	report, ok := bytes.CutPrefix(line, []byte("reporter:counter:"))
	if !ok || bytes.IndexByte(report, 0) >= 0 {
		return "", 0, false
	}
	fields := strings.Split(string(report), ",")
	if len(fields) != 3 {
		return "", 0, false
	}
	amount, err := strconv.ParseInt(strings.TrimSpace(fields[2]), 10, 64)
	return strings.TrimSpace(fields[0]) + "/" + strings.TrimSpace(fields[1]), amount, err == nil
}

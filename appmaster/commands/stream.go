package commands

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/extsort"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/memory"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
	safe "github.com/bobbin-cluster/bobbin/internal/text"
)

// Stream is a job by the conventions of Hadoop Streaming. Its commands are shell text,
// and read and write lines, whose key is all before the first tab.
type Stream struct {
	// Inputs are files, folders or globs, and Output a folder that is new or empty.
	Inputs []string
	Output string

	Mapper string
	// Combiner, if set, is given each map task's lines, sorted.
	Combiner string
	// Reducer is given all the lines of its keys, sorted. Without one, they are the output.
	Reducer string
	// Reducers is the number of output files. With none, the mappers write them.
	Reducers int
}

// Check reports the first reason why the job cannot run.
func (s *Stream) Check() error {
	switch {
	case len(s.Inputs) == 0 || slices.Contains(s.Inputs, "") || s.Output == "":
		return errors.New("a stream needs an --input and an --output")
	case strings.TrimSpace(s.Mapper) == "":
		return errors.New("a stream needs a --mapper; `cat` passes the lines on as they are")
	case s.Reducers < 0:
		return errors.New("--reducers cannot be negative")
	case s.Reducers == 0 && s.Reducer+s.Combiner != "":
		return errors.New("--reducers 0 would run no reducer or combiner; leave those out, or ask for 1 or more")
	}
	return nil
}

// Submit runs the job as an application, in this process's environment. Ending ctx kills it.
func (s *Stream) Submit(ctx context.Context, config *cm.Config) error {
	if err := s.Check(); err != nil {
		return err
	}
	config.Name = cmp.Or(config.Name, "stream")
	return launch(ctx, config, &manifest{Stream: s})
}

func runStream(c *appmaster.Context, m *manifest) error {
	done, err := streamJob.Run(c, streamArgs{*m.Stream, m.Setting})
	for _, name := range slices.Sorted(maps.Keys(done.Counters)) {
		if err == nil {
			fmt.Fprintf(c.Stderr(), "counter %s: %d\n", safe.Line(name), done.Counters[name])
		}
	}
	return err
}

type streamArgs struct {
	Stream  Stream
	Setting setting
}

// record is a line cut at its first tab, which stays with the value.
type record = dataset.Pair[string, string]

type streaming struct {
	Stream
	place *place
}

var streamJob = dataset.Define("stream", func(b *dataset.Builder, args streamArgs) dataset.Action[dataset.Counted[dataset.Saved]] {
	// Hadoop finds a bare name among the job's files.
	if path, set := args.Setting.Env["PATH"]; set {
		args.Setting.Env["PATH"] = path + ":."
	}
	s := &streaming{args.Stream, &place{setting: args.Setting, application: b.Environment().ApplicationID}}
	var inputs []dataset.Dataset[record]
	for _, path := range s.Inputs {
		inputs = append(inputs, dataset.FromFiles(b, dataset.FileSource[record]{
			Name: "map", Path: path, Indivisible: text.Compressed, Read: s.mapPieces,
		}))
	}
	records := inputs[0]
	if len(inputs) > 1 {
		records = records.Union(inputs[1:]...)
	}
	sink := dataset.FileSink[record]{Name: "map", Dir: s.Output, Write: writeRecords}
	if s.Reducers > 0 {
		records = dataset.PartitionByKey(records, dataset.Partitions(s.Reducers))
		sink.Name, sink.Write = "reduce", s.reduce
	}
	return dataset.WithCounters(dataset.ToFiles(records, sink))
})

func (s *streaming) mapPieces(t *dataset.Task, pieces []dataset.FilePiece, emit func([]record) error) error {
	mapAll := func(emit func([]record) error) error {
		for _, piece := range pieces {
			if err := s.mapPiece(t, piece, emit); err != nil {
				return err
			}
		}
		return nil
	}
	if s.Combiner == "" {
		return mapAll(emit)
	}
	return sorted(t, mapAll, func(lines func(io.Writer) error) error {
		out := &recordWriter{emit: emit}
		return out.close(s.pipe(t, filter{role: "combiner", script: s.Combiner, mapSide: true, stdin: lines, stdout: out}))
	})
}

// mapPiece starts a mapper for each file, since a mapper may ask which one it reads.
func (s *streaming) mapPiece(t *dataset.Task, piece dataset.FilePiece, emit func([]record) error) error {
	file, err := text.Open(t.Context, piece, text.Options{MaxRecord: maxLineBytes})
	if file == nil {
		return err
	}
	defer file.Close()
	out := &recordWriter{emit: emit}
	return out.close(s.pipe(t, filter{
		role: "mapper", script: s.Mapper, mapSide: true, file: piece.Path, stdout: out,
		stdin: func(w io.Writer) error {
			return file.Runs(func(run string, _ int64) error {
				if !strings.HasSuffix(run, "\n") {
					run += "\n"
				}
				_, err := w.Write(codec.Bytes(strings.ReplaceAll(run, "\r\n", "\n")))
				return err
			})
		},
	}))
}

func (s *streaming) reduce(t *dataset.Task, file io.Writer, records dataset.Batches[record]) error {
	return sorted(t, records, func(lines func(io.Writer) error) error {
		if s.Reducer == "" {
			return lines(file)
		}
		out := &lineEnder{to: file}
		if err := s.pipe(t, filter{role: "reducer", script: s.Reducer, stdin: lines, stdout: out}); err != nil {
			return err
		}
		return out.end()
	})
}

// sorted gathers records, and lends use a function that writes them as sorted lines, from
// any goroutine. Whole lines are compared, so a rerun sees a key's values in the same order.
func sorted(t *dataset.Task, records dataset.Batches[record], use func(lines func(io.Writer) error) error) error {
	share := t.Memory().Account()
	defer share.Close()
	budget := memory.NewBudget(share.Limit())
	share.Hold(share.Limit())
	var spilled int64
	sorter := extsort.New(t.Context, budget.Account(), t.Worker.TempDir(), &spilled)
	defer func() {
		sorter.Close()
		t.Metrics.SpillBytes += spilled
	}()
	var line []byte
	err := records(func(batch []record) error {
		for _, r := range batch {
			line = append(append(line[:0], r.Key...), r.Value...)
			if err := sorter.Add(codec.String(line), ""); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return use(func(w io.Writer) error {
		out := bufio.NewWriterSize(w, pipeBytes)
		if err := sorter.Each(func(line, _ string) error { return writeLine(out, line, "") }); err != nil {
			return err
		}
		return out.Flush()
	})
}

func writeRecords(_ *dataset.Task, file io.Writer, records dataset.Batches[record]) error {
	out := bufio.NewWriterSize(file, pipeBytes)
	err := records(func(batch []record) (err error) {
		for _, r := range batch {
			err = writeLine(out, r.Key, r.Value)
		}
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// writeLine relies on the writer to keep its first error.
func writeLine(out *bufio.Writer, key, value string) error {
	_, _ = out.WriteString(key)
	_, _ = out.WriteString(value)
	return out.WriteByte('\n')
}

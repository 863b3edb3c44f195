package dataset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/internal/commit"
	"github.com/bobbin-cluster/bobbin/internal/formats/split"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// FileSource describes a file format to read. The built-in formats are written on it, and
// a program may bring its own.
type FileSource[T any] struct {
	Name string
	// Path is a file, a folder or a glob.
	Path string
	// SplitSize is the bytes of input for each task. Zero gives each core equal work.
	SplitSize int64
	// Indivisible, if set, picks out the files that one task must read whole.
	Indivisible func(path string) bool
	// Expansion, if set, estimates how many bytes of records each byte of a file becomes.
	Expansion func(path string) int64
	// Read pushes the records that begin inside each of a task's pieces to emit, in order.
	// It opens them from one goroutine.
	Read func(t *Task, pieces []FilePiece, emit func(batch []T) error) error
}

// FilePiece is the bytes of a file from Start up to End. Its Open method opens the whole file.
type FilePiece = split.Piece

// FromFiles lists files on the driver, and divides them among tasks by size.
func FromFiles[T any](b *Builder, source FileSource[T]) Dataset[T] {
	return fromFiles(b, source, false)
}

// fromFiles can skim a format in which a piece costs little more than its bytes, wherever it begins.
func fromFiles[T any](b *Builder, source FileSource[T], skimmable bool) Dataset[T] {
	env := b.Environment()
	splits := graph.Fact(b, func(ctx context.Context) ([]split.Split, error) {
		input, err := storage.Process.Resolve(source.Path, env.WorkDir)
		if err != nil {
			return nil, err
		}
		splits, err := split.Plan(ctx, input, split.Options{Size: source.SplitSize, Cores: env.Parallelism, Indivisible: source.Indivisible})
		return splits, onNode(env.Node, err)
	})
	var bytes int64
	for _, s := range splits {
		for _, piece := range s.Pieces {
			size := piece.End - piece.Start
			if source.Expansion != nil {
				size *= source.Expansion(piece.Path)
			}
			bytes += size
			// On a remote store, each stretch would be a request.
			skimmable = skimmable && filepath.IsAbs(piece.Path) && !source.Indivisible(piece.Path)
		}
	}
	d := FromSource(b, Source[T]{
		Name:       source.Name,
		Partitions: len(splits),
		Bytes:      bytes,
		Hosts:      func(partition int) []string { return splits[partition].Hosts },
		Read: func(t *Task, partition int, emit func([]T) error) error {
			return source.read(t, splits[partition].Pieces, emit)
		},
	})
	if skimmable {
		d.skim = func(t *Task, partition int, emit func([]T) error) error {
			return source.read(t, split.Skim(splits[partition].Pieces), emit)
		}
	}
	return d
}

func (s FileSource[T]) read(t *Task, pieces []FilePiece, emit func([]T) error) error {
	for _, piece := range pieces {
		t.Metrics.InputBytes += piece.End - piece.Start
	}
	pieces, stop := split.ReadAhead(t.Context, pieces)
	defer stop()
	var downstream error
	err := s.Read(t, pieces, func(batch []T) error {
		downstream = emit(batch)
		return downstream
	})
	if downstream != nil {
		return downstream
	}
	return fileError(t, err)
}

// FileSink describes a file format to write.
type FileSink[T any] struct {
	Name string
	// Dir is a folder that is empty or does not exist.
	Dir string
	// Extension ends the name of each part, as in ".csv".
	Extension string
	// Write writes one partition as a whole file. The file has no buffer of its own.
	Write func(t *Task, file io.Writer, records Batches[T]) error
}

// Saved is what a job that saves files returns.
type Saved struct {
	// Dir is the output folder's absolute path or URL.
	Dir string
}

// ToFiles is the action that saves each partition as a file. The folder appears whole,
// with a file named _SUCCESS, or not at all.
func ToFiles[T any](d Dataset[T], sink FileSink[T]) Action[Saved] {
	env := d.b.Environment()
	dir, err := storage.Process.Resolve(sink.Dir, env.WorkDir)
	d.b.Fail(err)
	if here, _ := storage.Process.Resolve(".", env.WorkDir); err == nil && dir.String() == here.String() {
		// Publishing replaces the folder, and would leave the submitter's shell in a deleted one.
		d.b.Fail(fmt.Errorf("output %s is the working folder: name a new or empty folder inside it", dir.Quoted()))
	}
	d.b.Note([]byte(dir.String()))
	output := func() commit.Output { return commit.New(dir, env.ApplicationID, env.Attempt) }
	return ToSink(d, Sink[T, commit.Staged, Saved]{
		Name: sink.Name,
		Write: func(t *Task, records Batches[T]) (commit.Staged, error) {
			staged, err := output().Stage(t.Context, t.ID)
			if errors.Is(err, fs.ErrNotExist) && dir.IsLocal() {
				return commit.Staged{}, Permanent(fmt.Errorf("node %s cannot see the output %s: %s", t.Worker.Node, dir.Quoted(), sharingAdvice))
			} else if err != nil {
				return commit.Staged{}, fileError(t, err)
			}
			defer staged.Abort()
			file := &partFile{to: staged, dir: dir}
			if err := sink.Write(t, file, records); err != nil {
				return commit.Staged{}, err
			}
			t.Metrics.OutputBytes += file.size
			return commit.Staged{Task: t.ID, Size: file.size}, file.explain(staged.Close())
		},
		Drive: func(runner graph.Runner, run func() ([]commit.Staged, error)) (Saved, error) {
			err := output().Commit(runner, commit.Job{Extension: sink.Extension, Run: run, Confirm: runner.ConfirmAttempt})
			return Saved{dir.String()}, err
		},
	})
}

// partFile counts what is written to a staged file.
type partFile struct {
	to   io.Writer
	dir  storage.Path
	size int64
}

func (f *partFile) Write(data []byte) (int, error) {
	n, err := f.to.Write(data)
	f.size += int64(n)
	return n, f.explain(err)
}

func (f *partFile) explain(err error) error {
	if err != nil {
		return fmt.Errorf("writing a part of %s: %w", f.dir.Quoted(), storage.Cause(err))
	}
	return nil
}

const sharingAdvice = "a path must be the same on every node; use a shared mount, s3:// or hdfs://"

// fileError fails the job at once for what no retry can cure.
func fileError(t *Task, err error) error {
	if _, ok := errors.AsType[*split.ContentError](err); ok {
		return Permanent(err)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Permanent(fmt.Errorf("%w, though the driver saw it; %s", onNode(t.Worker.Node, err), sharingAdvice))
	}
	return onNode(t.Worker.Node, err)
}

// onNode names the machine, since what one sees another may not.
func onNode(node string, err error) error {
	if err == nil || node == "" {
		return err
	}
	return fmt.Errorf("node %s: %w", node, err)
}

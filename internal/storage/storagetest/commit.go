package storagetest

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/commit"
	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// Job stages a part for each of the contents, and beside each the file of a task that lost.
func Job(ctx context.Context, output commit.Output, contents ...string) commit.Job {
	stage := func(task int64, content string) error {
		w, err := output.Stage(ctx, task)
		if err != nil {
			return err
		}
		_, err = io.WriteString(w, content)
		return errors.Join(err, w.Close())
	}
	return commit.Job{Extension: ".txt", Confirm: func() error { return nil }, Run: func() (staged []commit.Staged, err error) {
		for i, content := range contents {
			task := int64(100 - 2*i)
			if err := errors.Join(stage(task, content), stage(task+1, "a loser's")); err != nil {
				return nil, err
			}
			staged = append(staged, commit.Staged{Task: task, Size: int64(len(content))})
		}
		return staged, nil
	}}
}

func save(t *testing.T, out storage.Path, application string, attempt int, contents ...string) error {
	output := commit.New(out, application, attempt)
	return output.Commit(t.Context(), Job(t.Context(), output, contents...))
}

func mustNotRun(t *testing.T) commit.Job {
	return commit.Job{Run: func() ([]commit.Staged, error) {
		t.Fatal("the job ran")
		return nil, nil
	}}
}

func testCommit(t *testing.T, dir storage.Path) {
	ctx, out := t.Context(), dir.Join("new/out")
	must(t, save(t, out, "app", 1, "first", ""))
	whole := []string{"new/out/_SUCCESS", "new/out/part-00000.txt", "new/out/part-00001.txt"}
	WantTree(t, dir, whole...)
	if got := Get(t, out.Join("part-00000.txt")); got != "first" {
		t.Errorf("the first part is %q", got)
	}
	if got := Get(t, out.Join("_SUCCESS")); !strings.Contains(got, `"application":"app"`) || !strings.Contains(got, `{"name":"part-00000.txt","size":5}`) {
		t.Errorf("_SUCCESS is %s", got)
	}

	must(t, commit.New(out, "app", 2).Commit(ctx, mustNotRun(t)))
	for _, other := range []commit.Output{commit.New(out, "app", 1), commit.New(out, "other", 1), commit.New(out, "other", 2), commit.New(out.Parent(), "app", 2)} {
		formattest.WantError(t, other.Commit(ctx, mustNotRun(t)), "already holds files")
	}
	formattest.WantError(t, commit.New(out.Join("part-00000.txt"), "app", 1).Commit(ctx, mustNotRun(t)), "is a file")
	WantTree(t, dir, whole...)

	Put(t, out.Join("part-00000.txt"), "cut")
	formattest.WantError(t, commit.New(out, "app", 2).Commit(ctx, mustNotRun(t)), "part-00000.txt has changed")
	Put(t, out.Join("_SUCCESS"), `{"version":99}`)
	formattest.WantError(t, commit.New(out, "app", 2).Commit(ctx, mustNotRun(t)), "has format 99")

	must(t, dir.Join("empty").MkdirAll(ctx))
	must(t, save(t, dir.Join("empty"), "app", 1, "x"))
	WantTree(t, dir.Join("empty"), "_SUCCESS", "part-00000.txt")
}

func testCommitFailures(t *testing.T, dir storage.Path) {
	cause := errors.New("the cause")
	for want, spoil := range map[string]func(cancel func(), staged []commit.Staged) error{
		"the cause":      func(func(), []commit.Staged) error { return cause },
		"canceled":       func(cancel func(), _ []commit.Staged) error { cancel(); return nil },
		"its task wrote": func(_ func(), staged []commit.Staged) error { staged[1].Size++; return nil },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		output := commit.New(dir.Join("out"), "app", 1)
		job := Job(ctx, output, "a", "b", "c")
		run := job.Run
		job.Run = func() ([]commit.Staged, error) {
			staged, err := run()
			must(t, err)
			return staged, spoil(cancel, staged)
		}
		formattest.WantError(t, output.Commit(ctx, job), want)
		cancel()
		WantTree(t, dir)
	}

	output := commit.New(dir.Join("out"), "app", 1)
	job := Job(t.Context(), output, "a")
	job.Confirm = func() error { return errors.New("the attempt is over") }
	formattest.WantError(t, output.Commit(t.Context(), job), "the attempt is over")
	WantTree(t, dir)
}

// testCommitAfterDeaths starts a second attempt while the first, taken for dead, still runs.
func testCommitAfterDeaths(t *testing.T, dir storage.Path) {
	ctx, out := t.Context(), dir.Join("out")
	first := commit.New(out, "app", 1)
	job := Job(ctx, first, "old", "old")
	run := job.Run
	job.Run = func() ([]commit.Staged, error) {
		staged, err := run()
		must(t, err)
		if _, err := out.Find(ctx); err == nil {
			t.Error("an unfinished output can be read")
		}
		formattest.WantError(t, first.Commit(ctx, mustNotRun(t)), "being written by another job")
		must(t, save(t, out, "app", 2, "new"))
		return staged, nil
	}
	formattest.WantError(t, first.Commit(ctx, job), "already holds files")
	if WantTree(t, dir, "out/_SUCCESS", "out/part-00000.txt"); Get(t, out.Join("part-00000.txt")) != "new" {
		t.Error("the old attempt changed the output")
	}
}

func testCommitRace(t *testing.T, dir storage.Path) {
	out := dir.Join("out")
	slow := commit.New(out, "slow", 1)
	job := Job(t.Context(), slow, "slow")
	run := job.Run
	job.Run = func() ([]commit.Staged, error) {
		defer Put(t, out.Join("precious"), "someone else's")
		return run()
	}
	formattest.WantError(t, slow.Commit(t.Context(), job), "already holds files")
	WantTree(t, dir, "out/precious")
}

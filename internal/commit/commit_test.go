package commit_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/commit"
	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/internal/storage/storagetest"
)

// mortalStore stops making changes after a number of them, as a killed process does.
type mortalStore struct {
	storage.Local
	folders bool
	changes atomic.Int64
}

var errDead = errors.New("dead")

func (s *mortalStore) change(do func() error) error {
	if s.changes.Add(-1) < 0 {
		return errDead
	}
	return do()
}

func (s *mortalStore) HasFolders() bool { return s.folders }

func (s *mortalStore) Create(ctx context.Context, path string) (w storage.Writer, err error) {
	err = s.change(func() error { w, err = s.Local.Create(ctx, path); return err })
	return w, err
}

func (s *mortalStore) MkdirAll(ctx context.Context, dir string) error {
	return s.change(func() error { return s.Local.MkdirAll(ctx, dir) })
}

func (s *mortalStore) Rename(ctx context.Context, from, to string) error {
	return s.change(func() error { return s.Local.Rename(ctx, from, to) })
}

func (s *mortalStore) RemoveAll(ctx context.Context, path string) error {
	return s.change(func() error { return s.Local.RemoveAll(ctx, path) })
}

func save(t *testing.T, out storage.Path, application string, attempt int, contents ...string) error {
	output := commit.New(out, application, attempt)
	return output.Commit(t.Context(), storagetest.Job(t.Context(), output, contents...))
}

func TestADeathAtAnyStepLeavesAllOrNothingAndTheNextAttemptFinishes(t *testing.T) {
	for _, folders := range []bool{true, false} {
		for steps, finished := int64(0), false; !finished; steps++ {
			store := &mortalStore{folders: folders}
			store.changes.Store(steps)
			dir := storage.NewPath(store, t.TempDir())
			out := dir.Join("out")
			err := save(t, out, "app", 1, "1", "1", "1")
			finished = store.changes.Load() >= 0

			parts, _ := out.Find(t.Context())
			if whole := len(parts) == 3; whole != (err == nil) || !whole && len(parts) > 0 {
				t.Fatalf("folders %v, %d steps: %v, and a reader finds %d parts", folders, steps, err, len(parts))
			}
			store.changes.Store(1 << 30)
			if err := save(t, out, "app", 2, "2", "2"); err != nil {
				t.Fatalf("folders %v, %d steps: the second attempt: %v", folders, steps, err)
			}
			want, content := []string{"out/_SUCCESS", "out/part-00000.txt", "out/part-00001.txt"}, "2"
			if len(parts) > 0 {
				want, content = append(want, "out/part-00002.txt"), "1"
			}
			if storagetest.WantTree(t, dir, want...); storagetest.Get(t, out.Join("part-00001.txt")) != content {
				t.Fatalf("folders %v, %d steps: the attempts are mixed", folders, steps)
			}
		}
	}
}

func TestTheNextApplicationClearsWhatAKilledOneLeft(t *testing.T) {
	store := &mortalStore{folders: true}
	dir := storage.NewPath(store, t.TempDir())
	for _, name := range []string{"out", "neighbour"} {
		store.changes.Store(3)
		if save(t, dir.Join(name), "killed", 1, "1") == nil {
			t.Fatal("it survived")
		}
	}
	store.changes.Store(1 << 30)
	if err := save(t, dir.Join("out"), "next", 1, "2"); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(dir.String() + "/.bobbin-staging-*"); len(left) != 1 {
		t.Errorf("want only the neighbour's staging, got %v", left)
	}
}

func TestAPrivateOutputBehindALinkStaysSo(t *testing.T) {
	dir := t.TempDir()
	target := filepath.Join(dir, strings.Repeat("n", 255))
	if err := errors.Join(os.Mkdir(target, 0o700), os.Symlink(target, dir+"/link")); err != nil {
		t.Fatal(err)
	}
	if err := save(t, storage.NewPath(storage.Local{}, dir+"/link"), "app", 1, "x"); err != nil {
		t.Fatal(err)
	}
	storagetest.WantTree(t, storage.NewPath(storage.Local{}, target), "_SUCCESS", "part-00000.txt")
	if info, err := os.Stat(target); err != nil || fmt.Sprint(info.Mode()) != "drwx------" {
		t.Errorf("got %v, %v", info.Mode(), err)
	}
}

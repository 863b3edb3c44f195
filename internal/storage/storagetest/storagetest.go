// Package storagetest holds the behaviour that every store must show.
package storagetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// Run tests a store, below a folder that does not exist yet.
func Run(t *testing.T, root storage.Path) {
	for name, test := range map[string]func(*testing.T, storage.Path){
		"Files":             testFiles,
		"Names":             testNames,
		"Find":              testFind,
		"Commit":            testCommit,
		"CommitFailures":    testCommitFailures,
		"CommitAfterDeaths": testCommitAfterDeaths,
		"CommitRace":        testCommitRace,
	} {
		t.Run(name, func(t *testing.T) {
			dir := root.Join(name)
			must(t, dir.MkdirAll(t.Context()))
			test(t, dir)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Put stores a file, with its folders.
func Put(t *testing.T, p storage.Path, content string) {
	t.Helper()
	must(t, p.Parent().MkdirAll(t.Context()))
	must(t, p.Write(t.Context(), strings.NewReader(content)))
}

// Get returns a file's content.
func Get(t *testing.T, p storage.Path) string {
	t.Helper()
	file, err := p.Open(t.Context())
	must(t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	must(t, err)
	return string(content)
}

// Tree lists every file below dir, hidden ones too.
func Tree(t *testing.T, dir storage.Path) (names []string) {
	t.Helper()
	children, err := dir.List(t.Context())
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	for _, child := range children {
		if child.Kind != storage.Folder {
			names = append(names, child.Name)
			continue
		}
		below := Tree(t, dir.Join(child.Name))
		if len(below) == 0 && dir.HasFolders() {
			below = []string{""}
		}
		for _, name := range below {
			names = append(names, child.Name+"/"+name)
		}
	}
	return names
}

// WantTree fails the test unless dir holds just the named files.
func WantTree(t *testing.T, dir storage.Path, want ...string) {
	t.Helper()
	if got := Tree(t, dir); !slices.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

func testFiles(t *testing.T, dir storage.Path) {
	ctx, p := t.Context(), dir.Join("large")
	content := make([]byte, 17<<20+5) // several blocks, or parts of an upload
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	Put(t, p, "to be replaced")
	Put(t, p, string(content))
	if info, err := p.Stat(ctx); err != nil || info.Size != int64(len(content)) || info.Kind != storage.Regular || info.Name != "large" {
		t.Fatalf("got %+v, %v", info, err)
	}
	if Get(t, p) != string(content) {
		t.Fatal("the content changed")
	}

	file, err := p.Open(ctx)
	must(t, err)
	defer file.Close()
	got := make([]byte, 100)
	if n, err := file.ReadAt(got, int64(len(content)-10)); n != 10 || !errors.Is(err, io.EOF) || !bytes.HasSuffix(content, got[:n]) {
		t.Fatalf("reading past the end gave %d, %v", n, err)
	}
	for _, offset := range []int64{1<<20 - 50, 7, 16 << 20} {
		_, err := file.Seek(offset, io.SeekStart)
		must(t, err)
		if _, err := io.ReadFull(file, got); err != nil || !bytes.HasPrefix(content[offset:], got) {
			t.Fatalf("at %d: %v", offset, err)
		}
	}

	w, err := dir.Join("aborted").Create(ctx)
	must(t, err)
	_, err = w.Write(content[:9<<20])
	must(t, err)
	w.Abort()
	Put(t, dir.Join("empty"), "")
	must(t, dir.Join("empty").Rename(ctx, p))
	if WantTree(t, dir, "large"); Get(t, p) != "" {
		t.Fatal("a rename did not replace its target")
	}

	must(t, p.RemoveAll(ctx))
	must(t, p.RemoveAll(ctx))
	_, statErr := p.Stat(ctx)
	if _, err := p.Open(ctx); !errors.Is(err, fs.ErrNotExist) || !errors.Is(statErr, fs.ErrNotExist) {
		t.Fatalf("a missing file gave %v and %v", err, statErr)
	}
}

func found(ctx context.Context, dir storage.Path, pattern string) (string, error) {
	matches, err := dir.Join(pattern).Find(ctx)
	var names []string
	for _, match := range matches {
		names = append(names, strings.TrimPrefix(match.Path.String(), dir.String()+"/"))
	}
	return strings.Join(names, " "), err
}

func testNames(t *testing.T, dir storage.Path) {
	names := []string{"-dash", "100%", "a b", "a%20b", "a*", "a+b", "a,b", "a?x=1#y", "a[1]", "a{1,2}", "line\nfeed", "日本語"}
	if dir.HasFolders() { // SeaweedFS takes a backslash for a slash
		names = append(names, `a\b`)
	}
	for _, name := range names {
		Put(t, dir.Join(name).Join(name), name)
	}
	for _, name := range names {
		for _, pattern := range []string{name, name + "/" + name, name + "/*"} {
			if got, err := found(t.Context(), dir, pattern); err != nil || got != name+"/"+name {
				t.Errorf("%q found %q, %v", pattern, got, err)
			}
		}
		again, err := storage.Process.Resolve(dir.Join(name).Join(name).String(), "")
		if must(t, err); Get(t, again) != name {
			t.Errorf("%q led to another file", name)
		}
	}
}

func testFind(t *testing.T, dir storage.Path) {
	for _, name := range []string{"a.csv", "b.txt", "_notes", ".hidden/x.csv", "2023/c.csv", "2024/d.csv", "2024/deep/e.csv", "done/_SUCCESS", "bare/_x"} {
		Put(t, dir.Join(name), "content")
	}
	for pattern, want := range map[string]string{
		"":           "2023/c.csv 2024/d.csv 2024/deep/e.csv a.csv b.txt",
		"*.csv":      "a.csv",
		"202?":       "2023/c.csv 2024/d.csv 2024/deep/e.csv",
		"202[!3]/*v": "2024/d.csv",
		"*/c.csv":    "2023/c.csv",
		"**/*.csv":   "a.csv 2023/c.csv 2024/d.csv 2024/deep/e.csv",
		"_*":         "_notes",
		".hidden":    ".hidden/x.csv",
		"done":       "",
	} {
		if got, err := found(t.Context(), dir, pattern); err != nil || got != want {
			t.Errorf("%q found %q, %v; want %q", pattern, got, err, want)
		}
	}
	for pattern, want := range map[string]string{
		"*.json":      "no file matches",
		"nowhere/*":   "no file matches",
		"a.csv/*":     "a.csv/*",
		"missing.txt": "cannot read",
		"bare":        "holds no files",
		"[":           "syntax error",
	} {
		_, err := found(t.Context(), dir, pattern)
		formattest.WantError(t, err, want, dir.String())
	}
}

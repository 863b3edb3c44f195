package localize

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/tree"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// fixture is a cache before a store of ann's artifacts.
type fixture struct {
	*Cache
	t         *testing.T
	artifacts map[string][]byte
	downloads atomic.Int32
	before    func(context.Context) // runs at the start of each download
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, artifacts: map[string][]byte{}, before: func(context.Context) {}}
	dir := t.TempDir()
	t.Cleanup(func() { must(t, tree.Remove(dir)) })
	var err error
	f.Cache, err = Open(Config{Dir: dir, LimitBytes: units.MiB, Download: f.download})
	must(t, err)
	return f
}

func (f *fixture) download(ctx context.Context, user, hash string, to io.Writer) error {
	f.downloads.Add(1)
	if f.before(ctx); user != "ann" || ctx.Err() != nil {
		return errors.New("no such artifact")
	}
	_, err := to.Write(f.artifacts[hash])
	return err
}

func (f *fixture) add(name string, content []byte) *api.LocalFile {
	hash := fmt.Sprintf("%x", sha256.Sum256(content))
	f.artifacts[hash] = content
	return &api.LocalFile{Name: name, Sha256: hash}
}

var ann = Requester{User: "ann", Account: account.Current()}

func (f *fixture) read(requester Requester, file *api.LocalFile, inside ...string) (string, error) {
	dir := f.t.TempDir()
	keys, err := f.Link(f.t.Context(), requester, []*api.LocalFile{file}, dir)
	defer f.Release(keys)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(filepath.Join(dir, file.GetName(), filepath.Join(inside...)))
	return string(content), err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestDamageIsCaughtAndNotRemembered(t *testing.T) {
	f := newFixture(t)
	file := f.add("data", []byte("content"))
	f.artifacts[file.GetSha256()] = []byte("damaged")
	_, err := f.read(ann, file)
	wantError(t, err, "its SHA-256 is")
	_, err = f.read(ann, f.add("data", []byte("content")))
	must(t, err)
}

func TestStoppingOneContainerDoesNotFailAnotherThatWaitsForItsFetch(t *testing.T) {
	f := newFixture(t)
	file, entered := f.add("data", []byte("content")), make(chan struct{})
	f.before = func(ctx context.Context) {
		if f.downloads.Load() == 1 {
			close(entered)
			<-ctx.Done()
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	var both sync.WaitGroup
	defer both.Wait()
	both.Go(func() {
		_, err := f.Link(ctx, ann, []*api.LocalFile{file}, t.TempDir())
		wantError(t, err, "canceled")
	})
	<-entered
	both.Go(func() {
		for f.Stats().Hits == 0 {
			runtime.Gosched()
		}
		stop()
	})
	_, err := f.read(ann, file)
	must(t, err)
}

func TestNamesStayInsideTheFolder(t *testing.T) {
	f := newFixture(t)
	for _, names := range [][]string{{"../x"}, {"/x"}, {""}, {"."}, {"a/../b"}, {"a", "a"}, {"a/b/c", "a"}} {
		var files []*api.LocalFile
		for _, name := range names {
			files = append(files, f.add(name, nil))
		}
		if _, err := f.Link(t.Context(), ann, files, t.TempDir()); err == nil || f.downloads.Load() > 0 {
			t.Errorf("%q was accepted", names)
		}
	}
}

func TestAFolderIsCopiedWholeIfItIsAsSubmitted(t *testing.T) {
	f, dir := newFixture(t), t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "sub"), 0o700))
	must(t, os.Chtimes(dir, time.Time{}, time.UnixMilli(5_250)))
	for _, want := range []string{"one", "three"} {
		must(t, os.WriteFile(filepath.Join(dir, "sub/file"), []byte(want), 0o600))
		if got, err := f.read(ann, &api.LocalFile{Name: "conf", Url: dir, ModifiedMs: 5_000}, "sub/file"); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	_, err := f.read(ann, &api.LocalFile{Name: "conf", Url: dir, ModifiedMs: 5_251})
	wantError(t, err, "changed since it was submitted")
}

func TestAnInlineFileStaysOutOfTheCache(t *testing.T) {
	f := newFixture(t)
	if got, err := f.read(ann, &api.LocalFile{Name: "a/token", Content: []byte("secret")}); got != "secret" || f.Stats() != (Stats{}) {
		t.Errorf("got %q, %v, %+v", got, err, f.Stats())
	}
}

// member is a file with a body, or with a kind, a link to the body.
type member struct {
	name, body string
	kind       byte
}

func tarOf(members ...member) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, m := range members {
		if m.kind != 0 {
			_ = archive.WriteHeader(&tar.Header{Name: m.name, Typeflag: m.kind, Linkname: m.body})
			continue
		}
		_ = archive.WriteHeader(&tar.Header{Name: m.name, Size: int64(len(m.body)), Mode: 0o4755})
		_, _ = io.WriteString(archive, m.body)
	}
	_ = archive.Close()
	return packed.Bytes()
}

func zipOf(members ...member) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate}
		if m.kind != 0 {
			header.SetMode(os.ModeSymlink)
		}
		w, _ := archive.CreateHeader(header)
		_, _ = io.WriteString(w, m.body)
	}
	_ = archive.Close()
	return packed.Bytes()
}

func gzipped(content []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(content)
	_ = w.Close()
	return packed.Bytes()
}

func (f *fixture) readArchive(content []byte, inside string) (string, error) {
	file := f.add("env", content)
	file.Archive = true
	return f.read(ann, file, inside)
}

func TestArchivesUnpack(t *testing.T) {
	f := newFixture(t)
	members := []member{{"./lib/tool", "old", 0}, {"lib/tool", "new", 0}, {"bin/tool", "../lib/tool", tar.TypeSymlink}}
	for _, archive := range [][]byte{tarOf(members...), gzipped(tarOf(members...)), zipOf(members...)} {
		if got, err := f.readArchive(archive, "bin/tool"); got != "new" {
			t.Errorf("got %q, %v", got, err)
		}
	}
	tools, _ := filepath.Glob(filepath.Join(f.config.Dir, "*/env/lib/tool"))
	for _, tool := range tools {
		if info, err := os.Stat(tool); err != nil || info.Mode()&^0o555 != 0 {
			t.Errorf("%s is writable or setuid (%v)", tool, err)
		}
	}
}

func TestBadArchivesAreRefusedAndLeaveNothing(t *testing.T) {
	f := newFixture(t)
	const outside, symlink = "points outside its folder", tar.TypeSymlink
	bomb := member{"zeros", strings.Repeat("\x00", 3*units.MiB), 0}
	for _, c := range []struct {
		archive []byte
		words   string
	}{
		{tarOf(member{"../x", "", 0}), outside},
		{tarOf(member{"/x", "", 0}), outside},
		{zipOf(member{"a/../../x", "", 0}), outside},
		{zipOf(member{"up", "..", symlink}), outside},
		{tarOf(member{"root", "/", symlink}), outside},
		{tarOf(member{"here", ".", symlink}, member{"up", "here/..", symlink}), outside},
		{tarOf(member{"here", ".", symlink}, member{"up", "here/..", symlink}, member{"up/x", "", 0}), outside},
		{tarOf(member{"hard", "../x", tar.TypeLink}), outside},
		{tarOf(member{"pipe", "", tar.TypeFifo}), "a device or a pipe"},
		{tarOf(member{strings.Repeat("d/", 100) + "x", "", 0}), "folders deep"},
		{gzipped(tarOf(bomb)), "unpacks to more than 1 MiB"},
		{zipOf(bomb), "unpacks to more than 1 MiB"},
		{gzipped(tarOf(slices.Repeat([]member{{"empty", "", 0}}, 300)...)), "unpacks to more than 1 MiB"},
		{[]byte("plain text"), "not a whole zip, tar or gzipped tar"},
	} {
		_, err := f.readArchive(c.archive, "x")
		wantError(t, err, c.words)
	}
	if left, _ := os.ReadDir(f.config.Dir); len(left) > 0 {
		t.Error("left over:", left)
	}
}

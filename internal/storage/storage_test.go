package storage_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/internal/storage/storagetest"
)

func TestLocal(t *testing.T) { storagetest.Run(t, storage.NewPath(storage.Local{}, t.TempDir())) }

func TestResolve(t *testing.T) {
	for name, want := range map[string]string{
		"in":                    "/home/ann/in",
		"./a b/":                "/home/ann/a b",
		"../x":                  "/home/x",
		"/data//x":              "/data/x",
		"file:///data/a%20b":    "/data/a%20b",
		"file:/data":            "/data",
		"FILE://localhost/data": "/data",
		"12:30.log":             "/home/ann/12:30.log",
	} {
		if got, err := storage.Process.Resolve(name, "/home/ann"); err != nil || got.String() != want {
			t.Errorf("%s is %s, %v; want %s", name, got, err, want)
		}
	}
	for name, want := range map[string]string{
		"":                  "the path is empty",
		"s3://bucket/key":   `add import _ "github.com/bobbin-cluster/bobbin/appmaster/dataset/s3"`,
		"hdfs://host/x":     `add import _ "github.com/bobbin-cluster/bobbin/appmaster/dataset/hdfs"`,
		"gs://bucket/key":   "use a path, file://, s3:// or hdfs://",
		"file://data/x":     "three slashes",
		"s3://id:key@b/key": "from the environment",
	} {
		_, err := storage.Process.Resolve(name, "/home/ann")
		formattest.WantError(t, err, want)
	}
}

func TestLinksAndPipes(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	find := func(name string) ([]storage.Match, error) {
		p, err := storage.Process.Resolve(name, dir)
		must(err)
		return p.Find(t.Context())
	}
	target := formattest.Write(t, dir, "real/deep/not UTF-8 \xff", "x")
	must(os.Symlink("real/deep", dir+"/link"))
	if matches, err := find("link/../deep"); err != nil || len(matches) != 1 || matches[0].Path.String() != target {
		t.Errorf("found %v, %v", matches, err)
	}
	for name, want := range map[string]struct {
		create func(path string) error
		cause  string
	}{
		"dangling": {func(path string) error { return os.Symlink("nowhere", path) }, "no such file"},
		"loop":     {func(path string) error { return os.Symlink(".", path) }, "too many levels"},
		"pipe":     {func(path string) error { return syscall.Mkfifo(path, 0o644) }, `odd\nname" is a pipe`},
	} {
		formattest.Write(t, dir, name+"/file", "x")
		must(want.create(filepath.Join(dir, name, "odd\nname")))
		_, err := find(name)
		formattest.WantError(t, err, want.cause)
	}
}

//go:build s3

package s3

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/internal/storage/storagetest"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func open(t *testing.T, env map[string]string) *bucket {
	store, err := connect("data", func(name string) string { return env[name] })
	if err != nil {
		t.Fatal(err)
	}
	return store.(*bucket)
}

func TestSeaweedFS(t *testing.T) {
	env := storagetest.StartSeaweedFS(t)
	var assignments []string
	for _, name := range storage.Variables {
		t.Setenv(name, env[name])
		assignments = append(assignments, name+"="+env[name])
	}
	resolve := func(url string) storage.Path {
		p, err := storage.Process.Resolve(url, "")
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	root := resolve("s3://data")
	storagetest.Run(t, root)

	t.Run("ABrokenDownloadGoesOn", func(t *testing.T) {
		p, content := root.Join("long"), strings.Repeat("0123456789", 1e6)
		storagetest.Put(t, p, content)
		file, _ := p.Open(t.Context())
		defer file.Close()
		breakOff := func() string {
			head, _ := io.ReadAll(io.LimitReader(file, 1001))
			file.(*reader).stream.Close()
			return string(head)
		}
		head := breakOff()
		if rest, err := io.ReadAll(file); err != nil || head+string(rest) != content {
			t.Fatalf("got %d bytes, %v", len(head)+len(rest), err)
		}
		_, _ = file.Seek(0, io.SeekStart)
		breakOff()
		storagetest.Put(t, p, strings.Repeat("x", len(content)))
		_, err := io.ReadAll(file)
		formattest.WantError(t, err, "replaced while it was being read")
	})

	t.Run("AKilledUploadIsCleared", func(t *testing.T) {
		w, _ := root.Join("killed/part").Create(t.Context())
		if _, err := w.Write(make([]byte, partSize+1)); err != nil {
			t.Fatal(err)
		}
		uploads := func() (n int) {
			for range open(t, env).client.ListIncompleteUploads(context.Background(), "data", "killed/", true) {
				n++
			}
			return n
		}
		if before, err := uploads(), root.Join("killed").RemoveAll(t.Context()); before != 1 || err != nil || uploads() != 0 {
			t.Fatalf("%d uploads, then %v, then %d", before, err, uploads())
		}
	})

	t.Run("Errors", func(t *testing.T) {
		_, err := resolve("s3a://absent/key").Find(t.Context())
		formattest.WantError(t, err, "s3a://absent/key", "there is no bucket absent")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
		_, err = root.Join("long").Find(t.Context())
		formattest.WantError(t, err, "permission denied for the key in AWS_ACCESS_KEY_ID")
		t.Setenv("AWS_ACCESS_KEY_ID", "")
		_, err = root.Join("long").Find(t.Context())
		formattest.WantError(t, err, "set AWS_ACCESS_KEY_ID")
	})

	t.Run("Jobs", func(t *testing.T) { storagetest.RunJobs(t, root.Join("jobs"), assignments...) })
}

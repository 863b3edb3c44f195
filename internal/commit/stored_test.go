package commit_test

import (
	"os"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

func localPath(t *testing.T, name string) storage.Path {
	path, err := storage.Process.Resolve(name, "/")
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func storedOutput(t *testing.T) string {
	return fixture.Open(t, "output-v1", func(dir string) {
		if err := save(t, localPath(t, dir+"/out"), "app", 1, "one", "three"); err != nil {
			t.Fatal(err)
		}
	}) + "/out"
}

func TestVersion1OfASuccessFileOpensWhole(t *testing.T) {
	out := storedOutput(t)
	if err := save(t, localPath(t, out), "app", 2, "other"); err != nil {
		t.Errorf("a later attempt does not accept its application's output: %v", err)
	}
	entries, _ := os.ReadDir(out)
	last := entries[len(entries)-1].Name()
	if err := os.Truncate(out+"/"+last, 1); err != nil {
		t.Fatal(err)
	}
	if err := save(t, localPath(t, out), "app", 2, "other"); err == nil || !strings.Contains(err.Error(), last) {
		t.Errorf("with its last part cut short: %v", err)
	}
}

func FuzzNoSuccessFileGetsAnOutputOverwritten(f *testing.F) {
	f.Add(`{"version":1,"application":"app","attempt":1,"parts":[{"name":"kept","size":4}]}`)
	f.Add(`{"version":2}`)
	f.Add("")
	f.Fuzz(func(t *testing.T, success string) {
		out := t.TempDir()
		for name, content := range map[string]string{storage.SuccessName: success, "kept": "kept"} {
			if err := os.WriteFile(out+"/"+name, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		err := save(t, localPath(t, out), "app", 2, "other")
		if entries, _ := os.ReadDir(out); len(entries) != 2 || entries[1].Name() != "kept" {
			t.Errorf("the output now holds %v (%v)", entries, err)
		}
	})
}

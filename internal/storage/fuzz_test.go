package storage_test

import (
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

func FuzzALocalPathResolvesToItself(f *testing.F) {
	for _, name := range []string{"a/../b%20?", "file:/a", "FILE://localhost//a/", "file://host/a", "nope://user:key@b/k"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "s3") || strings.HasPrefix(lower, "hdfs") {
			t.Skip("it would connect")
		}
		if path, err := storage.Process.Resolve(name, "/work"); err == nil {
			if again, err := storage.Process.Resolve(path.String(), "/elsewhere"); err != nil || again.String() != path.String() {
				t.Errorf("%s came back as %s, %v", path, again, err)
			}
		}
	})
}

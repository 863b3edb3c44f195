package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func FuzzUnpackStaysInItsFolder(f *testing.F) {
	var zipped, tarred bytes.Buffer
	z, w := zip.NewWriter(&zipped), tar.NewWriter(&tarred)
	_, _ = z.Create("a/../../b")
	_ = w.WriteHeader(&tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."})
	_ = w.WriteHeader(&tar.Header{Name: "up/b", Mode: 0o644})
	_, _ = z.Close(), w.Close()
	f.Add(zipped.Bytes())
	f.Add(tarred.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		parent := t.TempDir()
		path, dir := filepath.Join(parent, "archive"), filepath.Join(parent, "out")
		if os.WriteFile(path, data, 0o600) != nil || os.Mkdir(dir, 0o700) != nil {
			t.Fatal("cannot write to", parent)
		}
		_ = Unpack(t.Context(), path, dir, 1<<20)
		if entries, _ := os.ReadDir(parent); len(entries) != 2 {
			t.Errorf("beside the archive are %v", entries)
		}
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				return os.Chmod(path, 0o700) // So that it can be removed.
			}
			return nil
		})
	})
}

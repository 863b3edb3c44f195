package client

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAHashIsRememberedUntilItsFileChanges(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", home)
	path, later := filepath.Join(home, "program"), time.Now().Add(time.Hour)
	hash := func(mode int, now time.Time) (Artifact, error) {
		file, err := os.OpenFile(path, mode, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		return hashOfFile(file, now)
	}
	for i := range int64(2) {
		content := bytes.Repeat([]byte{byte(i)}, worthRemembering)
		want, _ := hashOf(bytes.NewReader(content))
		began := time.Now()
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Unix(i, 0)); err != nil { // The two writes may share a tick.
			t.Fatal(err)
		}
		if got, err := hash(os.O_RDONLY, later); err != nil || got != want {
			t.Fatalf("content %d has the hash %v, %v", i, got, err)
		}
		if got, err := hash(os.O_WRONLY, later); err != nil || got != want {
			t.Errorf("content %d was read again: %v, %v", i, got, err)
		}
		if _, err := hash(os.O_WRONLY, began); err == nil {
			t.Error("a file that has just changed was not read")
		}
	}
}

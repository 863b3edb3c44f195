package container

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzAJournalOpensOrIsRefusedByName(f *testing.F) {
	f.Add([]byte("{\"version\":1}\n{\"pid\":4"))
	f.Add([]byte("null\n{\"version\":2}\n\x00\x00"))
	path := filepath.Join(f.TempDir(), "journal")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if j, err := readJournal(path); err == nil && j.Version > journalVersion || err != nil && !strings.Contains(err.Error(), path) {
			t.Error(j, err)
		}
	})
}

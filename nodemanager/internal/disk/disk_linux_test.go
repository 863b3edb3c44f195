package disk

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestN2BadDisksAreLeftUnusedUntilTooFewAreGood(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()}
	set := NewSet(dirs, 1)
	for broken, dir := range dirs[:4] {
		if err := errors.Join(os.Remove(dir), os.WriteFile(dir, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		if bad, err := set.Check(); bad != broken+1 || (err != nil) != (bad == 4) {
			t.Errorf("with %d broken: %d, %v", broken+1, bad, err)
		}
		for range dirs {
			if _, err := os.ReadDir(set.Pick()); err != nil {
				t.Error("picked a bad disk:", err)
			}
		}
	}
	if bad, err := NewSet(dirs[4:], 1<<60).Check(); bad != 1 || err == nil || !strings.Contains(err.Error(), "is full") {
		t.Errorf("full disks: %d, %v", bad, err)
	}
}

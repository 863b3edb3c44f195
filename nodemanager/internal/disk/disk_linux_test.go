package disk

import (
	"os"
	"strings"
	"testing"
)

func TestN2BadDisksAreLeftUnusedUntilTooFewAreGood(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()}
	set := NewSet(dirs, 1)
	for broken, dir := range dirs[:4] {
		if err := os.Remove(dir); err != nil {
			t.Fatal(err)
		}
		if bad, err := set.Check(); bad != broken+1 || (err != nil) != (bad == 4) {
			t.Errorf("with %d broken: %d, %v", broken+1, bad, err)
		}
		for range dirs {
			if _, err := os.Stat(set.Pick()); err != nil {
				t.Error("picked a bad disk:", err)
			}
		}
	}
	if bad, err := NewSet(dirs, 1<<60).Check(); bad != len(dirs) || err == nil || !strings.Contains(err.Error(), "is full") {
		t.Errorf("full disks: %d, %v", bad, err)
	}
}

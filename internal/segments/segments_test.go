package segments

import (
	"os"
	"syscall"
	"testing"
)

func TestAStreamGoesOnAfterAWriteFailedAtTheStartOfASegment(t *testing.T) {
	w := NewWriter(t.TempDir(), Stdout, 100)
	defer w.Close()
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	errLower := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: limit.Max})
	_, errWrite := w.Write([]byte("lost"))
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil || errLower != nil || errWrite == nil {
		t.Fatalf("no write was made to fail: %v, %v", errLower, err)
	}

	if _, err := w.Write([]byte("kept")); err != nil {
		t.Fatal(err)
	}
	if data, err := os.ReadFile(w.path(0)); string(data) != "kept" {
		t.Errorf("the segment holds %q, %v", data, err)
	}
}

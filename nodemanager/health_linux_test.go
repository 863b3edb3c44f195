package nodemanager

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheHealthScriptsVerdict(t *testing.T) {
	for body, want := range map[string]string{
		"echo fine":                         "<nil>",
		"echo checking; echo ERROR fan off": "health script: ERROR fan off",
		"echo no mount >&2; exit 3":         "health script: no mount (exit status 3)",
		"sleep 600":                         "health script: no answer in 50ms",
	} {
		path, timeout := filepath.Join(t.TempDir(), "check"), time.Minute
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o700); err != nil {
			t.Fatal(err)
		}
		if strings.HasPrefix(body, "sleep") {
			timeout = 50 * time.Millisecond
		}
		if got := fmt.Sprint(runHealthScript(t.Context(), path, timeout)); got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

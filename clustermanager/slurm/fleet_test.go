package slurm

import (
	"context"
	"os"
	"path/filepath"
	"testing"
)

func TestAJobIsCancelledThoughScancelFailedOnce(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	t.Chdir(dir)
	scancel := "#!/bin/sh\n[ -e tried ] || { : >tried; exit 1; }\necho \"$@\" >cancelled\n"
	if err := os.WriteFile(filepath.Join(dir, "scancel"), []byte(scancel), 0o700); err != nil { //nolint:gosec // It is a program.
		t.Fatal(err)
	}
	f, slurm := newFleet(), &commands{}
	f.jobs = []string{"7", "8"}
	f.Kill(idPrefix + "7")
	if f.reconcile(t.Context(), slurm, false) == nil {
		t.Fatal("the first scancel succeeded")
	}
	ended, end := context.WithCancel(t.Context())
	end()
	err := f.run(ended, slurm, nil, nil)
	if cancelled, _ := os.ReadFile("cancelled"); err != nil || string(cancelled) != "--quiet 7 8\n" {
		t.Errorf("scancel was given %q, %v", cancelled, err)
	}
}

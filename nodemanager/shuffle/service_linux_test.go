package shuffle

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTheAccountsOwnPlainFilesAreOpened(t *testing.T) {
	outside, dir, uid := t.TempDir(), t.TempDir(), os.Geteuid()
	in := func(name string) string { return filepath.Join(dir, name) }
	must(t, os.WriteFile(filepath.Join(outside, "key"), nil, 0o600))
	must(t, os.Mkdir(in("1"), 0o700))
	must(t, os.WriteFile(in("1/own"), nil, 0o600))
	must(t, os.Symlink(outside, in("2")))
	must(t, os.Symlink(filepath.Join(outside, "key"), in("1/link")))
	must(t, syscall.Mkfifo(in("1/pipe"), 0o600))
	opens := func(executor, name string) bool {
		file, err := openOwned(dir, filepath.Join(executor, name), uid)
		return err == nil && file.Close() == nil
	}
	if !opens("1", "own") || opens("2", "key") || opens("1", "link") || opens("1", "pipe") {
		t.Error("the wrong files were opened")
	}
	if uid++; opens("1", "own") {
		t.Error("another account's file was opened")
	}
}

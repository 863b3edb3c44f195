package shuffle

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/internal/blocks"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOutputsAreServedToTheirApplicationAloneUntilItEnds(t *testing.T) {
	records, disks := t.TempDir(), disk.NewSet([]string{t.TempDir()}, 0)
	service, err := Open(records, disks)
	must(t, err)
	dir, err := service.Admit("ours", "our secret", account.Current())
	must(t, err)
	_, err = service.Admit("theirs", "their secret", account.Current())
	must(t, err)
	if _, err = service.Admit("theirs", "our secret", account.Current()); err == nil {
		t.Error("two applications share a secret")
	}
	must(t, os.Mkdir(filepath.Join(dir, "1"), 0o700))
	output, err := blocks.Create(filepath.Join(dir, "1"), blocks.Name{}, 1)
	must(t, err)
	must(t, output.Write(0, []byte("record"), 1))
	_, err = output.Finish()
	must(t, err)

	service, err = Open(records, disks) // A restart.
	must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	go service.Serve(t.Context(), listener)
	fetch := func(secret apptls.Secret) string {
		identity, err := apptls.NewIdentity(secret)
		must(t, err)
		client := blocks.NewClient(identity, 0)
		defer client.Close()
		stream := client.Fetch(context.Background(), listener.Addr().String(), blocks.Request{Executor: "1", End: 1, Tasks: []int64{0}})
		defer stream.Close()
		block, _ := new(blocks.Decoder).Read(stream)
		return block.Data
	}
	if ours, theirs, unknown := fetch("our secret"), fetch("their secret"), fetch("unknown"); ours != "record" || theirs+unknown != "" {
		t.Errorf("fetched %q, %q and %q", ours, theirs, unknown)
	}
	must(t, service.Remove("ours"))
	if _, err := os.Stat(dir); err == nil || fetch("our secret") != "" {
		t.Error("the outputs outlived their application")
	}
}

func TestOnlyTheAccountsOwnPlainFilesAreOpened(t *testing.T) {
	outside, tenant := t.TempDir(), &tenant{Dir: t.TempDir(), UID: os.Geteuid()}
	in := func(name string) string { return filepath.Join(tenant.Dir, name) }
	must(t, os.WriteFile(filepath.Join(outside, "key"), nil, 0o600))
	must(t, os.Mkdir(in("1"), 0o700))
	must(t, os.WriteFile(in("1/own"), nil, 0o600))
	must(t, os.Symlink(outside, in("2")))
	must(t, os.Symlink(filepath.Join(outside, "key"), in("1/link")))
	must(t, syscall.Mkfifo(in("1/pipe"), 0o600))
	opens := func(executor, name string) bool {
		file, err := tenant.open(executor, name)
		return err == nil && file.Close() == nil
	}
	if !opens("1", "own") || opens("2", "key") || opens("1", "link") || opens("1", "pipe") {
		t.Error("the wrong files were opened")
	}
	if tenant.UID++; opens("1", "own") {
		t.Error("another account's file was opened")
	}
}

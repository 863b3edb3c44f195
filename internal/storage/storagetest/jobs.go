package storagetest

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// CopyJob returns the path of a program that copies a table between formats and stores.
func CopyJob(t *testing.T) string {
	return testcluster.Build(t, "internal/storage/storagetest/copyjob")
}

// RunJobs takes a table through every format on a real cluster, whose daemons lack the
// variables in env that the submitter has.
func RunJobs(t *testing.T, dir storage.Path, env ...string) {
	var table strings.Builder
	table.WriteString("ID,Name,Price\n")
	for i := range 100_000 {
		fmt.Fprintf(&table, "%d,\"name\n%d,\"\"\",%d.5\n", i, i, i)
	}
	Put(t, dir.Join("table.csv"), table.String())

	shell := testcluster.Start(t, testcluster.Options{}).With(env...)
	in := dir.Join("table.csv")
	for i, name := range []string{"a.parquet", "b.jsonl.zst", "c.csv.gz", "d.csv"} {
		mode := []string{"cluster", "client"}[i%2]
		shell.MustRun("submit", "--deploy-mode", mode, CopyJob(t), "-split", "500000", in.String(), dir.Join(name).String())
		in = dir.Join(name)
	}
	parts, err := in.Find(t.Context())
	must(t, err)
	got := "ID,Name,Price\n"
	for _, part := range parts {
		got += strings.TrimPrefix(Get(t, part.Path), "ID,Name,Price\n")
	}
	if got != table.String() {
		t.Errorf("the table came back with %d bytes, and had %d", len(got), table.Len())
	}
}

// DeadAddress returns a loopback address at which a listener was, and no longer is.
func DeadAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", testcluster.Loopback()+":0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

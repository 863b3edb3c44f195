package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestANewModuleBuildsOfflineAndRunsOnACluster(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{})
	cluster.MustRun("new", "My Sort")
	cluster.MustFail("already holds files", "new", "My Sort")
	cluster.MustFail("malformed import path", "new", "--module", "not a path", "other")

	// Moved, it must still build; and with no proxy, it cannot have fetched the library.
	shell := cluster.With("GOPROXY=off", "GOFLAGS=", "GOWORK=off", "CGO_ENABLED=0")
	shell.Dir = filepath.Join(cluster.Dir, "moved")
	if err := os.Rename(filepath.Join(cluster.Dir, "My Sort"), shell.Dir); err != nil {
		t.Fatal(err)
	}
	const library = "github.com/bobbin-cluster/bobbin/appmaster/dataset/"
	for _, args := range [][]string{{"build", "-o", "job"}, {"list", "-deps", "-test", ".", library + "parquet", library + "s3", library + "hdfs"}} {
		if result := shell.SpawnProgram("go", args...).Wait(); result.Code != 0 {
			t.Fatalf("go %s: %s", args[0], result)
		}
	}
	shell.MustRun("submit", "--deploy-mode", "cluster", "./job", "orders.csv", "out")
	parts, _ := filepath.Glob(filepath.Join(shell.Dir, "out", "part-*"))
	var totals []byte
	for _, part := range parts {
		content, _ := os.ReadFile(part)
		totals = append(totals, content...)
	}
	if !strings.Contains(string(totals), "north,4450\n") {
		t.Errorf("the totals are %q", totals)
	}
}

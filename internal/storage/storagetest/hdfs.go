//go:build hdfs

package storagetest

import (
	_ "embed" // for the server's source
	"os"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

//go:embed testdata/MiniCluster.java
var miniCluster string

// DataNodes are the addresses of the data nodes that StartHDFS runs.
var DataNodes = []string{"127.0.0.11", "127.0.0.12"}

// StartHDFS runs the jars in $BOBBIN_TEST_HADOOP_JARS, and returns the name node's address.
func StartHDFS(t *testing.T) string {
	jars := os.Getenv("BOBBIN_TEST_HADOOP_JARS")
	if jars == "" {
		t.Fatal("run this test with make test-hdfs")
	}
	shell := testcluster.NewShell(t).With("LC_ALL=C.UTF-8")
	source := shell.WriteFile("MiniCluster.java", miniCluster)
	server := shell.SpawnProgram("java", append([]string{"-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir=.", "-cp", jars + "/*", source}, DataNodes...)...)
	testcluster.Eventually(t, "HDFS to start", func() bool {
		if server.Exited() {
			t.Fatal(server.Stderr())
		}
		return strings.HasSuffix(server.Stdout(), "\n")
	})
	return "127.0.0.1:" + strings.TrimSpace(server.Stdout())
}

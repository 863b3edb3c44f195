package devcluster

import (
	"reflect"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
)

func TestVersion1OfAClustersRecordOpensWhole(t *testing.T) {
	want := &record{
		Host: "127.0.0.1", NodeCores: 2, NodeMemoryBytes: 3, ManagerArgs: []string{"-a"}, NodeArgs: []string{"-b"},
		Daemons: []*Daemon{{Name: "node1", Role: Node, Pid: 4, RPC: "h:5", HTTP: "h:6", Shuffle: "h:7", Hadoop: "h:8"}},
	}
	dir := fixture.Open(t, "dev-v1", func(dir string) {
		if err := (&Cluster{Dir: dir}).write(want); err != nil {
			t.Fatal(err)
		}
	})
	if got, err := (&Cluster{Dir: dir}).read(); err != nil || !reflect.DeepEqual(got, want) {
		t.Error(got, err)
	}
}

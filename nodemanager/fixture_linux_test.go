package nodemanager

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
)

func TestVersion1OfANodesRecordOpensWhole(t *testing.T) {
	s, err := openStore(fixture.Open(t, "node-v1", func(dir string) {
		if err := (&store{dir: dir, record: record{ID: "first", Node: "n1", Boot: "long ago"}}).save(); err != nil {
			t.Fatal(err)
		}
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	if s.ID != "first" || s.Node != "n1" {
		t.Errorf("the record is %+v", s.record)
	}
}

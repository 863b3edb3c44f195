package api_test

import (
	"fmt"
	"testing"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func ExampleResources() {
	node := &api.Resources{Cores: 8, MemoryBytes: 16 << 30, Named: map[string]int64{"gpu": 2}}
	task := &api.Resources{Cores: 2, MemoryBytes: 512 << 20, Named: map[string]int64{"gpu": 1}}
	left := node.Minus(task.Times(2))
	fmt.Println(left.Text(), task.FitsIn(left), task.FitsIn(left.Plus(task)))
	// Output: 4 cores, 15 GiB false true
}

func TestResourcesValidate(t *testing.T) {
	for _, bad := range []*api.Resources{
		nil, {}, {Cores: -1, MemoryBytes: 1}, {MemoryBytes: api.MaxResourceAmount + 1},
		{Cores: 1, Named: map[string]int64{"gpu": -1}}, {Named: map[string]int64{"cores": 1}}, {Named: map[string]int64{"a b": 1}},
	} {
		if bad.Validate() == nil {
			t.Errorf("%v is accepted", bad)
		}
	}
	if err := api.NewResources(0, 64<<20).Validate(); err != nil {
		t.Errorf("memory without cores is refused: %v", err)
	}
}

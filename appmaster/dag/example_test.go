package dag_test

import (
	"fmt"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/dag"
	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// printer has just the effects that this example leads to.
type printer struct {
	dag.Effects
}

func (printer) Now() time.Time                { return time.Time{} }
func (printer) Emit(events.Event)             {}
func (printer) Replace(cm.ExecutorID, string) {}
func (printer) LastTask() cm.TaskID           { return 0 }
func (printer) Submit(set *cm.TaskSet)        { fmt.Println(set.Name, set.Partitions) }

// Both sides of a join start at once. The join itself waits for their shuffles.
func Example() {
	read := func(name string, ordinal uint32) graph.Read {
		source := &graph.Node{ID: graph.NewID(1, ordinal), Name: name, Partitions: 2}
		return graph.Read{Shuffle: &graph.Shuffle{ID: graph.NewID(1, ordinal+1), Parent: source, Partitions: 4}}
	}
	join := &graph.Node{ID: graph.NewID(1, 5), Name: "join", Partitions: 4, Reads: []graph.Read{read("orders", 1), read("customers", 3)}}
	dag.New(printer{}).Submit(dag.Job{Plan: &graph.Plan{Instance: 1, Final: join}})
	// Output:
	// orders [0 1]
	// customers [0 1]
}

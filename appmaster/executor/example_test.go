package executor_test

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/appmaster/executor"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// A task that has not started can be taken back. This one cannot start: it needs two cores.
func Example() {
	spec := cm.ExecutorSpec{ID: "only", Cores: 1}
	worker, err := graph.NewWorker(executor.WorkerConfig(spec, ""))
	if err != nil {
		panic(err)
	}
	e := executor.New(spec, worker, func(report *protocol.Report) { fmt.Println(report.Task, report.Kind) })
	defer e.Close()
	launch := &protocol.Launch{Cores: 2, Tasks: []int64{7}, Partitions: []int32{0}, Attempts: []int32{0}}
	e.Obey(&protocol.Order{Order: &protocol.Order_Launch{Launch: launch}})
	e.Obey(&protocol.Order{Order: &protocol.Order_Recall{Recall: &protocol.Recall{Tasks: []int64{7}}}})
	// Output: 7 RETURNED
}

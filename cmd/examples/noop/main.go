// Noop runs one stage of empty tasks, which shows what the scheduler alone costs. It
// builds its graph by hand: one node, and a function for each of its partitions.
//
//	bobbin submit bin/examples/noop TASKS
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

var noop = graph.Define("noop", func(b *graph.Builder, tasks int) graph.Action[graph.Outcome] {
	return graph.Action[graph.Outcome]{
		Final: b.Node(graph.Node{Name: "noop", Partitions: tasks}),
		Task:  func(*graph.Task) ([]byte, error) { return nil, nil },
		Drive: graph.RunAll,
	}
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		tasks, err := strconv.Atoi(os.Args[len(os.Args)-1])
		if err != nil || tasks < 0 || len(os.Args) != 2 {
			return appmaster.Usage("TASKS")
		}
		began := time.Now()
		outcome, err := noop.Run(c, tasks)
		if err != nil {
			return err
		}
		fmt.Printf("%d tasks in %s\n", len(outcome.Results), time.Since(began).Round(time.Millisecond))
		return nil
	})
}

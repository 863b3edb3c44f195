package graph_test

import (
	"context"
	"fmt"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

// greet is a bare graph of one stage. Its tasks learn something that the driver found out.
var greet = graph.Define("greet", func(b *graph.Builder, names []string) graph.Action[graph.Outcome] {
	greeting := graph.Fact(b, func(context.Context) (string, error) { return "hello", nil })
	return graph.Action[graph.Outcome]{
		Final: b.Node(graph.Node{Name: "greetings", Partitions: len(names)}),
		Task:  func(t *graph.Task) ([]byte, error) { return fmt.Append(nil, greeting, ", ", names[t.Partition]), nil },
		Drive: graph.RunAll,
	}
})

func Example() {
	c, err := appmaster.NewContext(context.Background(), appmaster.Options{Master: "local[2]"})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	outcome, err := greet.Run(c, []string{"warp", "weft"})
	fmt.Printf("%q %v\n", outcome.Results, err)
	// Output: ["hello, warp" "hello, weft"] <nil>
}

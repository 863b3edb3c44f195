package graph_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

// A local executor shares the test's memory, so its calls are counted too.
var roundsBuilt atomic.Int64

type roundArgs struct{ Earlier []graph.Handle[int] }

// round builds the number of rounds up to its own.
var round = graph.DefineShared("round", func(b *graph.Builder, args roundArgs) int {
	roundsBuilt.Add(1)
	depth := 0
	for _, earlier := range args.Earlier {
		depth = max(depth, earlier.Open(b))
	}
	return depth + 1
})

var depthOf = graph.Define("depth", func(b *graph.Builder, round graph.Handle[int]) graph.Action[graph.Outcome] {
	depth := round.Open(b)
	return graph.Action[graph.Outcome]{
		Final: b.Node(graph.Node{Name: "depth", Partitions: 1}),
		Task:  func(*graph.Task) ([]byte, error) { return make([]byte, depth), nil },
		Drive: graph.RunAll,
	}
})

func TestALoopBuildsEachRoundOnceOnEachSide(t *testing.T) {
	c, err := appmaster.NewContext(context.Background(), appmaster.Options{Master: "local"})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	const rounds = 50
	roundsBuilt.Store(0)
	var handles []graph.Handle[int]
	for i := 1; i <= rounds; i++ {
		handle, err := round.Bind(c, roundArgs{handles[max(len(handles)-2, 0):]})
		if err != nil {
			t.Fatal(err)
		}
		handles = append(handles, handle)
		if outcome, err := depthOf.Run(c, handle); err != nil || len(outcome.Results[0]) != i {
			t.Fatalf("round %d: %v, %v", i, outcome.Results, err)
		}
		if _, err := greet.Run(c, []string{"a job between the rounds"}); err != nil {
			t.Fatal(err)
		}
	}
	if built := roundsBuilt.Load(); built != 2*rounds {
		t.Errorf("%d rounds took %d calls", rounds, built)
	}
}

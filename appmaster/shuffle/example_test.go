package shuffle_test

import (
	"context"
	"fmt"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/shuffle"
)

// transpose has a map task for each row, which sends its i-th letter to partition i.
var transpose = graph.Define("transpose", func(b *graph.Builder, rows []string) graph.Action[graph.Outcome] {
	letters := b.Shuffle(graph.Shuffle{Parent: b.Node(graph.Node{Name: "rows", Partitions: len(rows)}), Partitions: len(rows[0])})
	letters.Write = func(t *graph.Task) (graph.MapOutput, error) {
		return shuffle.Write(t, letters, func(w *shuffle.Writer) error {
			for i, letter := range []byte(rows[t.Partition]) {
				if err := w.Commit(i, append(w.Buffer(i), letter)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return graph.Action[graph.Outcome]{
		Final: b.Node(graph.Node{Name: "columns", Partitions: letters.Partitions, Reads: []graph.Read{{Shuffle: letters}}}),
		Task: func(t *graph.Task) (column []byte, err error) {
			err = shuffle.Read(t, letters.ID, t.First, t.End, func(data string, _ int) error {
				column = append(column, data...)
				return nil
			})
			return column, err
		},
		Drive: graph.RunAll,
	}
})

func Example() {
	c, err := appmaster.NewContext(context.Background(), appmaster.Options{Master: "local[2]"})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	outcome, err := transpose.Run(c, []string{"abc", "def"})
	fmt.Printf("%s %v\n", outcome.Results, err)
	// Output: [ad be cf] <nil>
}

package dataset_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"strings"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

// local stands in for the Context that appmaster.Main gives a program.
func local() *appmaster.Context {
	c, err := appmaster.NewContext(context.Background(), appmaster.Options{Master: "local[2]"})
	if err != nil {
		log.Fatal(err)
	}
	return c
}

var wordCounts = dataset.Define("word counts", func(b *dataset.Builder, lines []string) dataset.Action[[]dataset.Pair[string, int64]] {
	words := dataset.FlatMap(dataset.FromSlice(b, lines), strings.FieldsSeq)
	return dataset.Sort(dataset.CountByValue(words)).Collect()
})

func Example() {
	c := local()
	defer c.Close()
	fmt.Println(wordCounts.Run(c, []string{"to be or", "not to be"}))
	// Output: [{be 2} {not 1} {or 1} {to 2}] <nil>
}

var spellOut = dataset.Define("spell out", func(b *dataset.Builder, names []dataset.Pair[int, string]) dataset.Action[[]string] {
	byNumber := dataset.Broadcast(dataset.FromSlice(b, names), func(names iter.Seq[dataset.Pair[int, string]]) map[int]string {
		table := map[int]string{}
		for name := range names {
			table[name.Key] = name.Value
		}
		return table
	})
	return dataset.MapWith(dataset.Range(b, 4), byNumber, func(n int, names map[int]string) string { return names[n%2] }).Collect()
})

func ExampleBroadcast() {
	c := local()
	defer c.Close()
	fmt.Println(spellOut.Run(c, []dataset.Pair[int, string]{{Key: 0, Value: "even"}, {Key: 1, Value: "odd"}}))
	// Output: [even odd even odd] <nil>
}

var (
	firstRound = dataset.DefineShared("first round", func(b *dataset.Builder, n int) dataset.Dataset[int] { return dataset.Range(b, n) })
	nextRound  = dataset.DefineShared("next round", func(b *dataset.Builder, previous dataset.Handle[int]) dataset.Dataset[int] {
		return dataset.Distinct(dataset.Map(previous.Open(b), func(n int) int { return n / 10 }))
	})
	countRound = dataset.Define("count round", func(b *dataset.Builder, round dataset.Handle[int]) dataset.Action[int64] {
		return round.Open(b).Count()
	})
)

// The driver goes on until one number is left. Each round reads the shuffle of the one before.
func ExampleDefineShared() {
	c := local()
	defer c.Close()
	round, err := firstRound.Bind(c, 1000)
	for left := int64(0); left != 1 && err == nil; {
		previous := round
		if round, err = nextRound.Bind(c, previous); err == nil {
			left, err = countRound.Run(c, round)
		}
		previous.Release(c)
		fmt.Println(left, err)
	}
	// Output:
	// 100 <nil>
	// 10 <nil>
	// 1 <nil>
}

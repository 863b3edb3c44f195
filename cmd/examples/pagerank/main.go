// Pagerank ranks the vertices of a graph, given as lines of "from,to". Ranks are in millionths.
//
//	bobbin submit pagerank EDGES OUT
package main

import (
	"iter"
	"os"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

const (
	rounds    = 10
	startRank = 1_000_000
	baseRank  = 150_000
)

type paths struct{ Edges, Out string }

type vertex = int64

type edge struct{ From, To vertex }

// amount is some rank for a vertex.
type amount = dataset.Pair[vertex, int64]

// page is a vertex with its links and its rank.
type page = dataset.Pair[vertex, dataset.Joined[[]vertex, int64]]

// share divides a page's rank among its links. It sends the page itself nothing, so
// that one which nobody links to is still ranked.
func share(_ *dataset.Task, p page, emit func(amount)) error {
	links, rank := p.Value.Left, p.Value.Right
	emit(amount{Key: p.Key})
	for _, to := range links {
		emit(amount{Key: to, Value: rank / int64(len(links))})
	}
	return nil
}

var rankPages = dataset.Define("pagerank", func(b *dataset.Builder, p paths) dataset.Action[dataset.Saved] {
	edges := dataset.MapPairs(
		dataset.ReadCSV[edge](b, p.Edges, dataset.NoHeader()),
		func(e edge) (vertex, vertex) { return e.From, e.To })

	// Every round joins the links. They are grouped once, and then stay where they are.
	links := dataset.GroupByKey(edges, func(_ vertex, to iter.Seq[vertex]) []vertex { return slices.Collect(to) }).Cache()

	ranks := dataset.MapValues(links, func([]vertex) int64 { return startRank })
	for range rounds {
		shares := dataset.Transform(dataset.Join(links, ranks), share)
		received := dataset.ReduceByKey(shares, dataset.Sum)
		ranks = dataset.MapValues(received, func(sum int64) int64 { return baseRank + sum*85/100 })
	}
	return dataset.SaveTSV(ranks, p.Out)
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		if len(os.Args) != 3 {
			return appmaster.Usage("EDGES OUT")
		}
		_, err := rankPages.Run(c, paths{Edges: os.Args[1], Out: os.Args[2]})
		return err
	})
}

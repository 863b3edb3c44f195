// This job adds up orders by region.
//
//	CGO_ENABLED=0 go build -o job
//	bobbin submit ./job orders.csv out
//
// With no cluster, that runs on this machine's cores.
package main

import (
	"fmt"
	"os"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

// order names the columns to read.
type order struct {
	Region string
	Cents  int64
}

type total struct {
	Region string
	Cents  int64
}

// paths is the job's argument. Executors build the job from it alone, so whatever the job
// needs to know belongs here, not in a global.
type paths struct{ In, Out string }

var sumOrders = dataset.Define("sum orders", func(b *dataset.Builder, p paths) dataset.Action[dataset.Saved] {
	orders := dataset.ReadCSV[order](b, p.In)
	amounts := dataset.MapPairs(orders, func(o order) (string, int64) { return o.Region, o.Cents })
	sums := dataset.ReduceByKey(amounts, dataset.Sum)
	totals := dataset.Map(sums, func(sum dataset.Pair[string, int64]) total { return total{sum.Key, sum.Value} })
	return dataset.SaveCSV(totals, p.Out)
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		if len(os.Args) != 3 {
			return appmaster.Usage("IN OUT")
		}
		saved, err := sumOrders.Run(c, paths{In: os.Args[1], Out: os.Args[2]})
		if err != nil {
			return err
		}
		fmt.Println("The totals are in", saved.Dir)
		return nil
	})
}

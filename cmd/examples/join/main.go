// Join counts and sums orders by their customer's region.
//
//	bobbin submit join ORDERS CUSTOMERS OUT
package main

import (
	"os"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

type paths struct{ Orders, Customers, Out string }

type order struct{ ID, Customer, Cents int64 }

type customer struct {
	ID           int64
	Name, Region string
}

type sales struct{ Orders, Cents int64 }

func (s sales) plus(other sales) sales { return sales{s.Orders + other.Orders, s.Cents + other.Cents} }

var salesByRegion = dataset.Define("join", func(b *dataset.Builder, p paths) dataset.Action[dataset.Saved] {
	orders := dataset.ReadCSV[order](b, p.Orders, dataset.NoHeader())
	customers := dataset.ReadCSV[customer](b, p.Customers, dataset.NoHeader())

	amounts := dataset.MapPairs(orders, func(o order) (int64, int64) { return o.Customer, o.Cents })
	regions := dataset.MapPairs(customers, func(c customer) (int64, string) { return c.ID, c.Region })

	// Customers are few, so every executor gets them all and the orders stay where they are.
	joined := dataset.Values(dataset.BroadcastJoin(amounts, regions))

	sold := dataset.MapPairs(joined, func(j dataset.Joined[int64, string]) (string, sales) {
		return j.Right, sales{Orders: 1, Cents: j.Left}
	})
	return dataset.SaveTSV(dataset.ReduceByKey(sold, sales.plus), p.Out)
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		if len(os.Args) != 4 {
			return appmaster.Usage("ORDERS CUSTOMERS OUT")
		}
		_, err := salesByRegion.Run(c, paths{Orders: os.Args[1], Customers: os.Args[2], Out: os.Args[3]})
		return err
	})
}

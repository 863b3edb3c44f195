package main

import (
	"strconv"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

type pair = dataset.Pair[int, int]

// manyPartitions shuffles 5,000 numbers from each of so many partitions into as many.
var manyPartitions = dataset.Define("partitions", func(b *dataset.Builder, args []string) dataset.Action[dataset.Saved] {
	n, err := strconv.Atoi(args[0])
	b.Fail(err)
	numbers := dataset.Range(b, 5000*n, dataset.Partitions(n))
	sums := dataset.ReduceByKey(dataset.MapPairs(numbers, func(i int) (int, int) { return i * 7919 % (1000 * n), i }), dataset.Sum, dataset.Partitions(n))
	byClass := dataset.MapPairs(sums, func(p pair) (int, int) { return p.Key % 1000, p.Value % 1009 })
	return dataset.SaveTSV(dataset.ReduceByKey(byClass, dataset.Sum), args[1])
})

const (
	steps   = 100
	modulus = 1_000_003
)

type round struct {
	Cells dataset.Handle[pair]
	Size  int
	// Total is the sum of the cells, which is why each step has to be a job of its own.
	Total int
}

type saveArgs struct {
	Cells dataset.Handle[pair]
	Out   string
}

var (
	firstCells = dataset.DefineShared("first cells", func(b *dataset.Builder, size int) dataset.Dataset[pair] {
		return dataset.MapPairs(dataset.Range(b, size), func(i int) (int, int) { return i, i })
	})
	nextCells = dataset.DefineShared("next cells", func(b *dataset.Builder, r round) dataset.Dataset[pair] {
		spread := dataset.Transform(r.Cells.Open(b), func(_ *dataset.Task, cell pair, emit func(pair)) error {
			emit(cell)
			emit(pair{Key: (cell.Key*31 + r.Total) % r.Size, Value: cell.Value / 2})
			return nil
		})
		return dataset.MapValues(dataset.ReduceByKey(spread, dataset.Sum), func(sum int) int { return sum % modulus }).Cache()
	})
	total = dataset.Define("total", func(b *dataset.Builder, cells dataset.Handle[pair]) dataset.Action[int] {
		return dataset.Values(cells.Open(b)).Reduce(dataset.Sum)
	})
	save = dataset.Define("save", func(b *dataset.Builder, args saveArgs) dataset.Action[dataset.Saved] {
		return dataset.SaveTSV(args.Cells.Open(b), args.Out)
	})
)

func loop(c *appmaster.Context, args []string) (err error) {
	var r round
	if r.Size, err = strconv.Atoi(args[0]); err != nil {
		return err
	}
	if r.Cells, err = firstCells.Bind(c, r.Size); err != nil {
		return err
	}
	for range steps {
		next, err := nextCells.Bind(c, r)
		if err != nil {
			return err
		}
		if r.Total, err = total.Run(c, next); err != nil {
			return err
		}
		r.Cells.Release(c)
		r.Cells = next
	}
	_, err = save.Run(c, saveArgs{r.Cells, args[1]})
	return err
}

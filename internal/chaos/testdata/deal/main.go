// Deal shuffles the numbers below N twice, slowly, and saves them in OUT. However they are
// dealt, each must come out exactly once.
//
//	deal steady|random N OUT [GATE]
//
// With a gate, it then makes that file, and returns once the file is gone.
package main

import (
	"iter"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

const buckets = 6

type args struct {
	Random  bool
	Numbers int
	Out     string
}

var deal = dataset.Define("deal", func(b *dataset.Builder, a args) dataset.Action[dataset.Saved] {
	dealt := dataset.Range(b, a.Numbers, dataset.Partitions(buckets))
	for round := range 2 {
		keyed := dataset.KeyBy(dealt, func(n int) int {
			if a.Random {
				return rand.Int()
			}
			return n * (round + 1)
		})
		dealt = dataset.MapPartitions(dataset.Values(dataset.PartitionByKey(keyed, dataset.Partitions(buckets))), dawdle)
	}
	return dataset.SaveLines(dataset.Map(dealt, strconv.Itoa), a.Out)
})

// dawdle gives faults time to land in the middle of a stage.
func dawdle(_ *dataset.Task, records iter.Seq[int], emit func(int)) error {
	time.Sleep(rand.N(1500 * time.Millisecond))
	for n := range records {
		emit(n)
	}
	return nil
}

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		numbers, err := strconv.Atoi(os.Args[2])
		if err == nil {
			_, err = deal.Run(c, args{os.Args[1] == "random", numbers, os.Args[3]})
		}
		if err == nil && len(os.Args) > 4 {
			for err = os.WriteFile(os.Args[4], nil, 0o644); err == nil; _, err = os.Stat(os.Args[4]) {
				time.Sleep(50 * time.Millisecond)
			}
			return nil
		}
		return err
	})
}

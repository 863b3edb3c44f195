// Faults runs a job of three stages that stops in its last until a test has broken something.
//
//	faults steady|random DIR
//
// It deals numbers out to buckets, twice, and saves them in DIR/out. However they are dealt,
// each must come out exactly once. A task that is held back writes DIR/held-PID, and goes on
// once DIR/go exists.
package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

const numbers, buckets = 20_000, 8

type args struct {
	Random bool
	Dir    string
}

var deal = dataset.Define("deal", func(b *dataset.Builder, a args) dataset.Action[dataset.Saved] {
	dealt := dataset.Range(b, numbers, dataset.Partitions(buckets))
	for round := range 2 {
		keyed := dataset.KeyBy(dealt, func(n int) int {
			if a.Random {
				return rand.Int()
			}
			return n * (round + 1)
		})
		dealt = dataset.Values(dataset.PartitionByKey(keyed, dataset.Partitions(buckets)))
	}
	lines := dataset.MapPartitions(dealt, func(t *dataset.Task, records iter.Seq[int], emit func(string)) error {
		if t.Partition >= buckets/2 {
			if err := hold(t, a.Dir); err != nil {
				return err
			}
		}
		for n := range records {
			emit(fmt.Sprint(n))
		}
		return nil
	})
	return dataset.SaveLines(lines, a.Dir+"/out")
})

func hold(t *dataset.Task, dir string) error {
	if err := os.WriteFile(fmt.Sprintf("%s/held-%d", dir, os.Getpid()), []byte(t.Worker.Node), 0o644); err != nil {
		return err
	}
	for t.Context.Err() == nil {
		if _, err := os.Stat(dir + "/go"); err == nil {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	return t.Context.Err()
}

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		_, err := deal.Run(c, args{os.Args[1] == "random", os.Args[2]})
		return err
	})
}

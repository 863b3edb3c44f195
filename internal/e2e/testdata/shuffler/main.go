// Shuffler shuffles again and again until a file named "stop" appears in a folder. It prints a
// line for each round, and each task that starts adds a byte to the folder's file "tasks".
package main

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

const records, partitions = 400_000, 8

type round struct {
	Dir    string
	Number int
}

func tallied[T any](d dataset.Dataset[T], dir string) dataset.Dataset[T] {
	return dataset.MapPartitions(d, func(_ *dataset.Task, in iter.Seq[T], emit func(T)) error {
		tally, err := os.OpenFile(filepath.Join(dir, "tasks"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = tally.WriteString(".")
		for record := range in {
			emit(record)
		}
		return errors.Join(err, tally.Close())
	})
}

var sum = dataset.Define("sum", func(b *dataset.Builder, r round) dataset.Action[int] {
	numbers := tallied(dataset.Range(b, records, dataset.Partitions(partitions)), r.Dir)
	pairs := dataset.MapPairs(numbers, func(n int) (int, int) { return n + r.Number, n })
	return tallied(dataset.Values(dataset.PartitionByKey(pairs, dataset.Partitions(partitions))), r.Dir).Reduce(dataset.Sum)
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		for r := (round{Dir: os.Args[1]}); ; r.Number++ {
			if got, err := sum.Run(c, r); err != nil || got != records*(records-1)/2 {
				return errors.Join(fmt.Errorf("round %d gave %d", r.Number, got), err)
			}
			fmt.Println("round", r.Number)
			if _, err := os.Stat(filepath.Join(r.Dir, "stop")); err == nil {
				return nil
			}
		}
	})
}

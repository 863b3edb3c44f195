// Gated adds up the numbers below 40 through a shuffle. Its later map tasks hold their executors
// until the file that it is given exists, and mark that with a file beside it for each executor.
package main

import (
	"fmt"
	"os"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

var sum = dataset.Define("gated", func(b *dataset.Builder, gate string) dataset.Action[int] {
	pairs := dataset.MapPairs(dataset.Range(b, 40, dataset.Partitions(40)), func(n int) (int, int) {
		for _, err := os.Stat(gate); n >= 10 && err != nil; _, err = os.Stat(gate) {
			_ = os.WriteFile(fmt.Sprint(gate, ".", os.Getpid()), nil, 0o644)
			time.Sleep(10 * time.Millisecond)
		}
		return n % 7, n
	})
	return dataset.Values(dataset.ReduceByKey(pairs, dataset.Sum)).Reduce(dataset.Sum)
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		total, err := sum.Run(c, os.Args[1])
		if err == nil {
			fmt.Println(total)
		}
		return err
	})
}

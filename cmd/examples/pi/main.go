// Pi estimates π by throwing darts at a square, and counting those that land in its circle.
//
//	bobbin submit bin/examples/pi [TASKS]
package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

const dartsPerTask = 1_000_000

var countHits = dataset.Define("pi", func(b *dataset.Builder, tasks int) dataset.Action[int] {
	seeds := dataset.Range(b, tasks, dataset.Partitions(tasks))
	return dataset.Map(seeds, throwDarts).Reduce(dataset.Sum)
})

// throwDarts is seeded, so that a task which runs twice gives the same answer.
func throwDarts(seed int) (hits int) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for range dartsPerTask {
		if x, y := random.Float64(), random.Float64(); x*x+y*y < 1 {
			hits++
		}
	}
	return hits
}

func main() {
	appmaster.Main(func(c *appmaster.Context) (err error) {
		tasks := 10
		if len(os.Args) > 1 {
			tasks, err = strconv.Atoi(os.Args[1])
		}
		if err != nil || tasks < 1 || len(os.Args) > 2 {
			return appmaster.Usage("[TASKS]")
		}
		hits, err := countHits.Run(c, tasks)
		if err != nil {
			return err
		}
		fmt.Printf("%.6f\n", 4*float64(hits)/float64(tasks*dartsPerTask))
		return nil
	})
}

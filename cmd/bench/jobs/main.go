// Jobs holds the benchmark's data jobs that are not among the examples.
//
//	bobbin submit jobs JOB ARG... OUT
package main

import (
	"os"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

func main() {
	jobs := map[string]func(*appmaster.Context, []string) error{
		"structs": saving(latestVisits), "skew": saving(clicksBySegment), "convert": saving(convert),
		"partitions": saving(manyPartitions), "loop": loop,
	}
	appmaster.Main(func(c *appmaster.Context) error {
		if len(os.Args) < 4 || jobs[os.Args[1]] == nil {
			return appmaster.Usage("structs|skew|convert|partitions|loop ARG... OUT")
		}
		return jobs[os.Args[1]](c, os.Args[2:])
	})
}

func saving[R any](job *graph.Job[[]string, R]) func(*appmaster.Context, []string) error {
	return func(c *appmaster.Context, args []string) error {
		_, err := job.Run(c, args)
		return err
	}
}

// Sort sorts the lines of text files bytewise. The parts of OUT, in name order, hold the result.
//
//	bobbin submit sort IN OUT
package main

import (
	"os"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

type paths struct{ In, Out string }

var sortLines = dataset.Define("sort", func(b *dataset.Builder, p paths) dataset.Action[dataset.Saved] {
	lines := dataset.ReadLines(b, p.In)
	return dataset.SaveLines(dataset.Sort(lines), p.Out)
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		if len(os.Args) != 3 {
			return appmaster.Usage("IN OUT")
		}
		_, err := sortLines.Run(c, paths{In: os.Args[1], Out: os.Args[2]})
		return err
	})
}

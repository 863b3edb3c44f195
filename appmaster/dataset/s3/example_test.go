package s3_test

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	_ "github.com/bobbin-cluster/bobbin/appmaster/dataset/s3"
)

var countLines = dataset.Define("count lines", func(b *dataset.Builder, path string) dataset.Action[int64] {
	return dataset.ReadLines(b, path).Count()
})

func Example() {
	appmaster.Main(func(c *appmaster.Context) error {
		lines, err := countLines.Run(c, "s3://logs/2024-*/*.gz")
		if err != nil {
			return err
		}
		fmt.Println(lines)
		return nil
	})
}

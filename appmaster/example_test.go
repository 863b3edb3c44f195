package appmaster_test

import (
	"context"
	"fmt"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

var sumOfSquares = dataset.Define("sum of squares", func(b *dataset.Builder, n int) dataset.Action[int] {
	return dataset.Map(dataset.Range(b, n), func(i int) int { return i * i }).Reduce(dataset.Sum)
})

// A program would call Main, and leave the master URL to whoever submits it.
func ExampleNewContext() {
	c, err := appmaster.NewContext(context.Background(), appmaster.Options{Master: "local[2]"})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	fmt.Println(sumOfSquares.Run(c, 10))
	// Output: 285 <nil>
}

package parquet_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset/parquet"
)

type trip struct {
	City  string
	Stops []string
	Fare  *float64 `parquet:"fare_amount"`
}

var saveTrips = dataset.Define("save trips", func(b *dataset.Builder, dir string) dataset.Action[dataset.Saved] {
	trips := []trip{{"Oslo", []string{"Sentrum", "Bygdøy"}, new(12.5)}, {City: "Lima"}}
	return parquet.Save(dataset.FromSlice(b, trips), dir, parquet.Zstd())
})

// city has one field, so only that column is read.
type city struct{ City string }

var listCities = dataset.Define("list cities", func(b *dataset.Builder, dir string) dataset.Action[[]city] {
	return parquet.Read[city](b, dir).Collect()
})

func Example() {
	c, err := appmaster.NewContext(context.Background(), appmaster.Options{Master: "local[2]"})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	dir, _ := os.MkdirTemp("", "trips")
	defer os.RemoveAll(dir)

	if _, err := saveTrips.Run(c, dir); err != nil {
		fmt.Println(err)
	}
	fmt.Println(listCities.Run(c, dir))
	// Output: [{Oslo} {Lima}] <nil>
}

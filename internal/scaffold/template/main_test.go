package main

import (
	"maps"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

var readTotals = dataset.Define("read totals", func(b *dataset.Builder, dir string) dataset.Action[[]total] {
	return dataset.ReadCSV[total](b, dir).Collect()
})

func TestSumOrders(t *testing.T) {
	c, err := appmaster.NewContext(t.Context(), appmaster.Options{Master: "local[2]"})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()

	saved, err := sumOrders.Run(c, paths{In: "orders.csv", Out: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	totals, err := readTotals.Run(c, saved.Dir)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for _, total := range totals {
		got[total.Region] = total.Cents
	}
	if want := map[string]int64{"north": 4450, "south": 1299, "west": 800}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

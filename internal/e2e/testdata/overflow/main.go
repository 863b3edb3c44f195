// Overflow works on far more data than its executors have memory, checks the result, and
// prints the largest resident size, in bytes, and processor time, in seconds, that an executor reached.
//
//	overflow sort|group|reduce|join MEBIBYTES [PARTITIONS]
package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"strconv"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

const rowBytes = 128

type args struct {
	Job              string
	Rows, Partitions int
}

type row = dataset.Pair[uint64, string]

// rows cannot be compressed. Of every 100, hot have the key 0, and the rest keys of their own.
func rows(b *dataset.Builder, n int, hot uint64) dataset.Dataset[row] {
	const perPartition = 500_000
	return dataset.FromSource(b, dataset.Source[row]{
		Name: "rows", Partitions: (n + perPartition - 1) / perPartition, Bytes: int64(n) * rowBytes,
		Read: func(_ *dataset.Task, partition int, emit func([]row) error) error {
			random := rand.NewPCG(1, uint64(partition))
			var noise []byte
			var batch []row
			for next, end := partition*perPartition, min((partition+1)*perPartition, n); next < end; {
				for noise = noise[:0]; len(noise) < min(end-next, 500)*(rowBytes-8); {
					noise = binary.LittleEndian.AppendUint64(noise, random.Uint64())
				}
				batch = batch[:0]
				for text := string(noise); text != ""; text, next = text[rowBytes-8:], next+1 {
					key := uint64(next+1) * 0x9e3779b97f4a7c15
					if uint64(next)%100 < hot {
						key = 0
					}
					batch = append(batch, dataset.KV(key, text[:rowBytes-8]))
				}
				if err := emit(batch); err != nil {
					return err
				}
			}
			return nil
		},
	})
}

// tally describes some partitions of a result, in which a record is a key and a number of rows.
type tally struct {
	Rows        int
	First, Last uint64
	Unsorted    bool
	Resident    uint64
	CPU         float64
}

func (a tally) plus(b tally) tally {
	sum := tally{a.Rows + b.Rows, a.First, b.Last, a.Unsorted || b.Unsorted, max(a.Resident, b.Resident), max(a.CPU, b.CPU)}
	switch {
	case a.Rows == 0:
		sum.First = b.First
	case b.Rows == 0:
		sum.Last = a.Last
	case a.Last > b.First:
		sum.Unsorted = true
	}
	return sum
}

func summarize(_ *dataset.Task, counts iter.Seq[dataset.Pair[uint64, int]], emit func(tally)) error {
	var total tally
	for count := range counts {
		total = total.plus(tally{Rows: count.Value, First: count.Key, Last: count.Key})
	}
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	status, statusErr := self.NewStatus()
	stat, err := self.Stat()
	emit(total.plus(tally{Resident: status.VmHWM, CPU: stat.CPUTime()}))
	return cmp.Or(statusErr, err)
}

func one[T any](T) int { return 1 }

var job = dataset.Define("overflow", func(b *dataset.Builder, a args) dataset.Action[tally] {
	var options []dataset.Option
	if a.Partitions > 0 {
		options = append(options, dataset.Partitions(a.Partitions))
	}
	var counts dataset.Dataset[dataset.Pair[uint64, int]]
	switch a.Job {
	case "sort":
		counts = dataset.MapValues(dataset.SortBy(rows(b, a.Rows, 0), func(r row) uint64 { return r.Key }, options...), one)
	case "group":
		counts = dataset.GroupByKey(rows(b, a.Rows, 95), func(_ uint64, values iter.Seq[string]) (n int) {
			for range values {
				n++
			}
			return n
		}, options...)
	case "reduce": // keeps a string of every buffer that it sees
		counts = dataset.MapValues(dataset.ReduceByKey(rows(b, a.Rows, 0), func(a, b string) string { return max(a, b) }, options...), one)
	default:
		counts = dataset.MapValues(dataset.FullJoin(rows(b, a.Rows/2, 0).Cache(), rows(b, a.Rows/2, 95), options...),
			func(j dataset.Joined[dataset.Optional[string], dataset.Optional[string]]) int {
				return (len(j.Left.Value) + len(j.Right.Value)) / (rowBytes - 8)
			})
	}
	return dataset.MapPartitions(counts, summarize).Reduce(tally.plus)
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		words := append(os.Args[1:], "0")
		mebibytes, sizeErr := strconv.Atoi(words[1])
		partitions, err := strconv.Atoi(words[2])
		if err := cmp.Or(sizeErr, err); err != nil {
			return err
		}
		a := args{words[0], mebibytes << 20 / rowBytes, partitions}
		got, err := job.Run(c, a)
		if err != nil {
			return err
		}
		if got.Rows != a.Rows || a.Job == "sort" && got.Unsorted {
			return fmt.Errorf("%d rows gave %+v", a.Rows, got)
		}
		fmt.Println(got.Resident, got.CPU)
		return nil
	})
}

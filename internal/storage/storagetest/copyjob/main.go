// Copyjob copies a table for tests. The names of its input and output say their formats.
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	_ "github.com/bobbin-cluster/bobbin/appmaster/dataset/hdfs"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset/parquet"
	_ "github.com/bobbin-cluster/bobbin/appmaster/dataset/s3"
)

type row struct {
	ID    int
	Name  string
	Price float64
}

type args struct {
	In, Out string
	Split   int64
	Stall   string
}

var copyTable = dataset.Define("copy", func(b *dataset.Builder, a args) dataset.Action[dataset.Saved] {
	rows := read(b, a)
	if a.Stall != "" {
		rows = dataset.Transform(rows, func(t *dataset.Task, _ row, _ func(row)) error {
			if err := os.WriteFile(a.Stall, nil, 0o644); err != nil {
				return err
			}
			<-t.Context.Done()
			return t.Context.Err()
		})
	}
	return save(rows, a.Out)
})

func read(b *dataset.Builder, a args) dataset.Dataset[row] {
	switch size := dataset.SplitSize(a.Split); {
	case strings.Contains(a.In, ".parquet"):
		return parquet.Read[row](b, a.In, parquet.SplitSize(a.Split))
	case strings.Contains(a.In, ".jsonl"):
		return dataset.ReadJSON[row](b, a.In, size)
	case strings.Contains(a.In, ".tsv"):
		return dataset.ReadTSV[row](b, a.In, size)
	default:
		return dataset.ReadCSV[row](b, a.In, size)
	}
}

func save(rows dataset.Dataset[row], out string) dataset.Action[dataset.Saved] {
	var options []dataset.FileOption
	if strings.HasSuffix(out, ".gz") {
		options = append(options, dataset.Gzip())
	} else if strings.HasSuffix(out, ".zst") {
		options = append(options, dataset.Zstd())
	}
	switch {
	case strings.Contains(out, ".parquet"):
		return parquet.Save(rows, out)
	case strings.Contains(out, ".jsonl"):
		return dataset.SaveJSON(rows, out, options...)
	default:
		return dataset.SaveCSV(rows, out, options...)
	}
}

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		var a args
		flag.Int64Var(&a.Split, "split", 1<<20, "bytes for each task")
		flag.StringVar(&a.Stall, "stall", "", "create this file at the first record, then wait to be killed")
		die := flag.Bool("die", false, "kill the first attempt once its output is whole")
		flag.Parse()
		a.In, a.Out = flag.Arg(0), flag.Arg(1)
		if _, err := copyTable.Run(c, a); err != nil {
			return err
		}
		if self, err := os.FindProcess(os.Getpid()); err == nil && *die && c.Environment().Attempt == 1 {
			_ = self.Kill()
			time.Sleep(time.Hour)
		}
		fmt.Println("attempt", c.Environment().Attempt)
		return nil
	})
}

package dataset_test

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
)

type fileRow struct {
	ID   int
	Name string
}

var fileJobs atomic.Int64

// runFileJob runs a job whose function may use the test's variables, as it stays in this process.
func runFileJob[R any](t *testing.T, build func(b *dataset.Builder) dataset.Action[R]) (R, error) {
	c, err := appmaster.NewContext(t.Context(), appmaster.Options{Master: "local[2,2]"})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	name := fmt.Sprint("file job ", fileJobs.Add(1))
	return dataset.Define(name, func(b *dataset.Builder, _ int) dataset.Action[R] { return build(b) }).Run(c, 0)
}

func TestSavedFilesAreReadBackInOrderDespiteRetries(t *testing.T) {
	type options = []dataset.FileOption
	var want []fileRow
	for i := range 3000 {
		want = append(want, fileRow{i, fmt.Sprintf(`"é,%d;`, i)})
	}
	for _, format := range []struct {
		part            string
		save            func(dataset.Dataset[fileRow], string, ...dataset.FileOption) dataset.Action[dataset.Saved]
		read            func(*dataset.Builder, string, ...dataset.FileOption) dataset.Dataset[fileRow]
		saving, reading options
	}{
		{"part-00002.csv", dataset.SaveCSV[fileRow], dataset.ReadCSV[fileRow], options{dataset.Separator(';')}, nil},
		{"part-00002.csv.gz", dataset.SaveCSV[fileRow], dataset.ReadCSV[fileRow], options{dataset.Gzip(), dataset.NoHeader()}, options{dataset.NoHeader()}},
		{"part-00002.tsv", dataset.SaveTSV[fileRow], dataset.ReadTSV[fileRow], nil, options{dataset.NoHeader()}},
		{"part-00002.tsv", dataset.SaveTSV[fileRow], dataset.ReadTSV[fileRow], options{dataset.WithHeader()}, nil},
		{"part-00002.jsonl.zst", dataset.SaveJSON[fileRow], dataset.ReadJSON[fileRow], options{dataset.Zstd()}, nil},
	} {
		dir := t.TempDir()
		saved, err := runFileJob(t, func(b *dataset.Builder) dataset.Action[dataset.Saved] {
			rows := dataset.Transform(dataset.FromSlice(b, want, dataset.Partitions(3)), func(t *dataset.Task, row fileRow, emit func(fileRow)) error {
				if emit(row); t.Attempt == 0 && row.ID%1000 == 900 {
					return errors.New("a passing fault")
				}
				return nil
			})
			return format.save(rows, dir, format.saving...)
		})
		if _, absent := os.Stat(filepath.Join(saved.Dir, format.part)); err != nil || absent != nil {
			t.Fatal(err, absent)
		}
		got, err := runFileJob(t, func(b *dataset.Builder) dataset.Action[[]fileRow] {
			return format.read(b, dir, append(format.reading, dataset.SplitSize(5000))...).Collect()
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %d rows, %v", format.part, len(got), err)
		}
	}
}

func TestMalformedRecordsAreSetAsideAndCountedOnce(t *testing.T) {
	dir := t.TempDir()
	path := formattest.Write(t, dir, "in.csv", "id,name\n1,a\nx,b\n3,\xff\n4,d\n")
	result, err := runFileJob(t, func(b *dataset.Builder) dataset.Action[dataset.Counted[[]fileRow]] {
		rows := dataset.ReadCSV[fileRow](b, path, dataset.SetAside(dir+"/aside"), dataset.SplitSize(7))
		return dataset.WithCounters(rows.Collect())
	})
	if err != nil || !slices.Equal(result.Result, []fileRow{{1, "a"}, {4, "d"}}) || result.Counters[dataset.MalformedCounter] != 2 {
		t.Fatalf("got %+v, %v", result, err)
	}
	aside, err := runFileJob(t, func(b *dataset.Builder) dataset.Action[[]dataset.Malformed] {
		return dataset.SortBy(dataset.ReadJSON[dataset.Malformed](b, dir+"/aside"), func(m dataset.Malformed) int64 { return m.Offset }).Collect()
	})
	want := dataset.Malformed{File: path, Offset: 12, Record: "x,b", Cause: `ID is "x": it is not a whole number such as 1234`}
	if err != nil || len(aside) != 2 || aside[0] != want || aside[1].Record != `"3,\xff"` {
		t.Errorf("got %+v, %v", aside, err)
	}
}

func TestABadFileJobFailsWithOneLineAndNoOutput(t *testing.T) {
	dir := t.TempDir()
	in, out := formattest.Write(t, dir, "in.txt", "a\tb\n"), filepath.Join(dir, "out")
	type saved = dataset.Action[dataset.Saved]
	for want, build := range map[string]func(b *dataset.Builder) saved{
		"no file matches":      func(b *dataset.Builder) saved { return dataset.SaveLines(dataset.ReadLines(b, dir+"/*.log"), out) },
		"already holds files":  func(b *dataset.Builder) saved { return dataset.SaveLines(dataset.ReadLines(b, in), dir) },
		"TSV cannot hold":      func(b *dataset.Builder) saved { return dataset.SaveTSV(dataset.ReadLines(b, in), out) },
		"in.txt, line 1":       func(b *dataset.Builder) saved { return dataset.SaveTSV(dataset.ReadJSON[int](b, in), out) },
		"does not fit":         func(b *dataset.Builder) saved { return dataset.SaveJSON(dataset.ReadCSV[[]int](b, in), out) },
		"the path is empty":    func(b *dataset.Builder) saved { return dataset.SaveLines(dataset.ReadLines(b, in), "") },
		"appmaster/dataset/s3": func(b *dataset.Builder) saved { return dataset.SaveLines(dataset.ReadLines(b, in), "s3://bucket/out") },
		"not take the option G": func(b *dataset.Builder) saved {
			return dataset.SaveLines(dataset.ReadLines(b, in, dataset.Gzip()), out)
		},
	} {
		_, err := runFileJob(t, build)
		formattest.WantError(t, err, want)
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Fatalf("%s: it left %v", want, entries)
		}
	}
}

func TestASortSkimsALargeFileAndStillDividesItEvenly(t *testing.T) {
	const lines, partitions = 400_000, 4
	var descending []byte
	for i := range lines {
		descending = fmt.Appendf(descending, "%099d\n", lines-i)
	}
	path := filepath.Join(t.TempDir(), "lines")
	if err := os.WriteFile(path, descending, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, cached := range []bool{false, true} {
		var seen atomic.Int64
		sizes, err := runFileJob(t, func(b *dataset.Builder) dataset.Action[[]int] {
			counted := dataset.ReadLines(b, path).Filter(func(string) bool { return seen.Add(1) > 0 })
			if cached {
				counted = counted.Cache() // It must hold every record, though the sample fills it.
			}
			return dataset.MapPartitions(dataset.Sort(counted, dataset.Partitions(partitions)), func(_ *dataset.Task, in iter.Seq[string], emit func(int)) error {
				emit(len(slices.Collect(in)))
				return nil
			}).Collect()
		})
		if err != nil || sizes[0]+sizes[1]+sizes[2]+sizes[3] != lines || slices.Max(sizes) > lines/partitions*6/5 || seen.Load() > lines*11/10 {
			t.Errorf("cached=%t: partitions of %v after reading %d lines, %v", cached, sizes, seen.Load(), err)
		}
	}
}

func TestARecordOverTheMaxRecordSizeFailsTheJob(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lines")
	if err := os.WriteFile(path, fmt.Appendf(nil, "short\n%02000d\n", 0), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := runFileJob(t, func(b *dataset.Builder) dataset.Action[int64] {
		return dataset.ReadLines(b, path, dataset.MaxRecordSize(1024)).Count()
	})
	if err == nil || !strings.Contains(err.Error(), "line 2: the record is longer than the MaxRecordSize of 1 KiB") {
		t.Errorf("the error is %v", err)
	}
}

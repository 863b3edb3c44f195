// Package parquet reads and saves datasets as Parquet files. It stands apart from package
// dataset so that only the programs that use it carry it.
//
// A struct's fields are columns, under their names or those in their `parquet` tags.
// Pointers are optional columns, slices are lists, and maps and structs nest.
package parquet

import (
	"errors"
	"fmt"
	"io"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/internal/formats/parquet"
)

const (
	batchRecords = 512
	// expansion is a usual ratio of records in memory to their columns on disk.
	expansion = 3
)

// ReadOption changes how files are read.
type ReadOption struct{ splitSize int64 }

// SplitSize sets the bytes of input for each task. A row group is never divided.
func SplitSize(bytes int64) ReadOption { return ReadOption{bytes} }

// Read reads a file, a folder or a glob. Only the columns that T has fields for are read.
// They are matched whatever the letter case and underscores. A missing column, a null in a
// field that is no pointer, or a number too large for its field fails the job.
func Read[T any](b *dataset.Builder, path string, options ...ReadOption) dataset.Dataset[T] {
	reader, err := parquet.NewReader[T]()
	if err != nil {
		b.Fail(fmt.Errorf("parquet.Read: %w", err))
	}
	source := dataset.FileSource[T]{
		Name:      "parquet.Read",
		Path:      path,
		Expansion: func(string) int64 { return expansion },
		Read: func(t *dataset.Task, pieces []dataset.FilePiece, emit func([]T) error) error {
			batch := make([]T, batchRecords)
			for _, piece := range pieces {
				if err := reader.Read(t.Context, piece, batch, emit); err != nil {
					return err
				}
			}
			return nil
		},
	}
	for _, option := range options {
		source.SplitSize = option.splitSize
	}
	return dataset.FromFiles(b, source)
}

// SaveOption changes how files are saved.
type SaveOption struct{ codec compress.Codec }

// Zstd compresses pages with zstd rather than Snappy.
func Zstd() SaveOption { return SaveOption{&pq.Zstd} }

// Gzip compresses pages with gzip rather than Snappy.
func Gzip() SaveOption { return SaveOption{&pq.Gzip} }

// Save saves each partition as a file in a new or empty folder, which appears whole or not at all.
//
// A time.Time is saved to the microsecond, which every reader knows, unless its field is
// tagged `parquet:",nanos"` or `parquet:",date"`.
func Save[T any](d dataset.Dataset[T], dir string, options ...SaveOption) dataset.Action[dataset.Saved] {
	if err := parquet.Check[T](); err != nil {
		d.Builder().Fail(fmt.Errorf("parquet.Save: %w", err))
	}
	var codec compress.Codec = &pq.Snappy
	for _, option := range options {
		codec = option.codec
	}
	return dataset.ToFiles(d, dataset.FileSink[T]{
		Name:      "parquet.Save",
		Dir:       dir,
		Extension: ".parquet",
		Write: func(_ *dataset.Task, file io.Writer, records dataset.Batches[T]) error {
			w, err := parquet.NewWriter[T](file, codec)
			if err != nil {
				return err
			}
			err = records(w.Write)
			if _, ok := errors.AsType[parquet.ValueError](err); ok {
				return dataset.Permanent(fmt.Errorf("parquet.Save: %w", err))
			} else if err != nil {
				return err
			}
			return w.Close()
		},
	})
}

package dataset

import (
	"fmt"
	"io"

	"github.com/bobbin-cluster/bobbin/internal/formats/csv"
	"github.com/bobbin-cluster/bobbin/internal/formats/jsonl"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

// SaveLines saves each record as a line.
//
// Like every writer it fills a new or empty folder with a file for each partition, named in
// partition order, and _SUCCESS. The folder appears whole or not at all.
func SaveLines(d Dataset[string], dir string, options ...FileOption) Action[Saved] {
	settings := fileSettings{}.with(d.b, "SaveLines", saving, options)
	return saveText(d, "SaveLines", dir, ".txt", "", settings, text.AppendLines)
}

// SaveTSV saves each record's fields as they are, between tabs, with no header. Nested
// structs, such as a [Pair], are flattened. A field that holds a tab or a line end fails the job.
func SaveTSV[T any](d Dataset[T], dir string, options ...FileOption) Action[Saved] {
	return saveTable(d, "SaveTSV", dir, ".tsv", csv.Dialect{Separator: '\t'}, options)
}

// SaveCSV saves comma-separated values, quoted as RFC 4180 says, with a header in each file.
func SaveCSV[T any](d Dataset[T], dir string, options ...FileOption) Action[Saved] {
	return saveTable(d, "SaveCSV", dir, ".csv", csv.Dialect{Separator: ',', Quoted: true, Header: true}, options)
}

func saveTable[T any](d Dataset[T], name, dir, extension string, dialect csv.Dialect, options []FileOption) Action[Saved] {
	settings := fileSettings{dialect: dialect}.with(d.b, name, saving|tables, options)
	encoder, err := csv.NewEncoder[T](settings.dialect)
	failAs(d.b, name, err)
	return saveText(d, name, dir, extension, encoder.Header(), settings, encoder.Append)
}

// SaveJSON saves JSON Lines, encoded by the rules of encoding/json.
func SaveJSON[T any](d Dataset[T], dir string, options ...FileOption) Action[Saved] {
	settings := fileSettings{}.with(d.b, "SaveJSON", saving, options)
	failAs(d.b, "SaveJSON", jsonl.Check[T]())
	return saveText(d, "SaveJSON", dir, ".jsonl", "", settings, jsonl.Append[T])
}

func saveText[T any](d Dataset[T], name, dir, extension, header string, settings fileSettings, encode func([]byte, []T) ([]byte, error)) Action[Saved] {
	write := func(_ *Task, file io.Writer, records Batches[T]) error {
		w := text.NewWriter(file, header, func(buffer []byte, batch []T) ([]byte, error) {
			buffer, err := encode(buffer, batch)
			if err != nil {
				return nil, Permanent(fmt.Errorf("%s: %w", name, err))
			}
			return buffer, nil
		})
		if err := records(w.Write); err != nil {
			return err
		}
		return w.Flush()
	}
	sink := FileSink[T]{Name: name, Dir: dir, Extension: extension + settings.suffix, Write: write}
	if settings.compress != nil {
		sink.Write = func(t *Task, file io.Writer, records Batches[T]) error {
			archive, err := settings.compress(file)
			if err != nil {
				return err
			}
			if err := write(t, archive, records); err != nil {
				return err
			}
			return archive.Close()
		}
	}
	return ToFiles(d, sink)
}

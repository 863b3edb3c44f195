package dataset

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/formats/csv"
	"github.com/bobbin-cluster/bobbin/internal/formats/jsonl"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

const (
	maxLine = 128 << 20
	// maxCSVRecord is lower because it is also how far a task may have to read back to
	// learn that its split does not begin inside quotes.
	maxCSVRecord = 16 << 20
	// archiveExpansion is a usual ratio for text.
	archiveExpansion = 4
)

// ReadLines reads text, a record for each line, without its line end.
//
// Like every reader it takes a file, a folder or a glob, and reads through gzip and zstd.
// A relative path is taken from the submitter's directory.
func ReadLines(b *Builder, path string, options ...FileOption) Dataset[string] {
	settings := fileSettings{maxRecord: maxLine}.with(b, "ReadLines", reading, options)
	return readText(b, "ReadLines", path, settings, (*text.File).ReadLines)
}

// ReadCSV reads comma-separated values into the fields of T.
//
// A field takes the column that the header gives its name, or the name in its `csv` tag,
// whatever the letter case, spaces and underscores. Other columns are passed over. The
// header also tells whether the separator is a comma, a semicolon, a tab or a bar.
// A pointer field is nil where its cell is empty.
func ReadCSV[T any](b *Builder, path string, options ...FileOption) Dataset[T] {
	dialect := csv.Dialect{Separator: ',', Quoted: true, Header: true, Detect: true}
	return readTable[T](b, "ReadCSV", path, fileSettings{maxRecord: maxCSVRecord, dialect: dialect}, options)
}

// ReadTSV is [ReadCSV] for tab-separated values, in which a quote is an ordinary character.
func ReadTSV[T any](b *Builder, path string, options ...FileOption) Dataset[T] {
	dialect := csv.Dialect{Separator: '\t', Header: true}
	return readTable[T](b, "ReadTSV", path, fileSettings{maxRecord: maxLine, dialect: dialect}, options)
}

func readTable[T any](b *Builder, name, path string, defaults fileSettings, options []FileOption) Dataset[T] {
	settings := defaults.with(b, name, reading|parsing|tables, options)
	reader, err := csv.NewReader[T](settings.dialect)
	failAs(b, name, err)
	return readText(b, name, path, settings, reader.Read)
}

// ReadJSON reads JSON Lines: a value on each line, decoded by the rules of encoding/json.
func ReadJSON[T any](b *Builder, path string, options ...FileOption) Dataset[T] {
	settings := fileSettings{maxRecord: maxLine}.with(b, "ReadJSON", reading|parsing, options)
	failAs(b, "ReadJSON", jsonl.Check[T]())
	return readText(b, "ReadJSON", path, settings, jsonl.Read[T])
}

func failAs(b *Builder, function string, err error) {
	if err != nil {
		b.Fail(fmt.Errorf("%s: %w", function, err))
	}
}

func readText[T any](b *Builder, name, path string, settings fileSettings, read func(*text.File, []T, func([]T) error) error) Dataset[T] {
	// Whether a piece begins inside quotes can take long to learn, and what is set aside is named after its piece.
	skimmable := !settings.dialect.Quoted && settings.setAside == ""
	asideDir := setAsideDir(b, settings.setAside)
	readPiece := func(t *Task, piece FilePiece, batch []T, emit func([]T) error) error {
		options := text.Options{MaxRecord: settings.maxRecord}
		aside := asideFile{task: t, dir: asideDir, piece: piece}
		if settings.setAside != "" {
			options.SetAside = aside.add
		}
		defer aside.abort()
		file, err := text.Open(t.Context, piece, options)
		if file == nil {
			return err
		}
		defer file.Close()
		if err := read(file, batch, emit); err != nil {
			return err
		}
		return aside.finish()
	}
	return fromFiles(b, FileSource[T]{
		Name:        name,
		Path:        path,
		SplitSize:   settings.splitSize,
		Indivisible: text.Compressed,
		Expansion: func(path string) int64 {
			if text.Compressed(path) {
				return archiveExpansion
			}
			return 1
		},
		Read: func(t *Task, pieces []FilePiece, emit func([]T) error) error {
			batch := make([]T, batchRecords)
			for _, piece := range pieces {
				if err := readPiece(t, piece, batch, emit); err != nil {
					return err
				}
			}
			return nil
		},
	}, skimmable)
}

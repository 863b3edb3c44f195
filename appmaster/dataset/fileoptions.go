package dataset

import (
	"fmt"
	"io"

	"github.com/bobbin-cluster/bobbin/internal/formats/csv"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

// FileOption changes how files are read or saved. One that means nothing to the function
// that it is given to fails the job.
type FileOption struct {
	name  string
	uses  fileUse
	apply func(*fileSettings) error
}

// fileUse is a set of the kinds of work that an option may bear on.
type fileUse int

const (
	reading fileUse = 1 << iota
	parsing
	saving
	tables
)

type fileSettings struct {
	splitSize int64
	maxRecord int
	setAside  string
	dialect   csv.Dialect
	compress  func(io.Writer) (io.WriteCloser, error)
	suffix    string
}

func (s fileSettings) with(b *Builder, function string, uses fileUse, options []FileOption) fileSettings {
	for _, option := range options {
		if option.uses&uses == 0 {
			b.Fail(fmt.Errorf("%s does not take the option %s", function, option.name))
		} else if err := option.apply(&s); err != nil {
			b.Fail(fmt.Errorf("%s: %s: %w", function, option.name, err))
		}
	}
	return s
}

func within(n, low, high int64) error {
	if n < low || n > high {
		return fmt.Errorf("%d is not between %d and %d", n, low, high)
	}
	return nil
}

// SplitSize sets the bytes of input for each task. By default each core gets equal work,
// in splits of 1 to 256 MiB.
func SplitSize(bytes int64) FileOption {
	return FileOption{"SplitSize", reading, func(s *fileSettings) error {
		s.splitSize = bytes
		return within(bytes, 1, 1<<60)
	}}
}

// MaxRecordSize sets the size past which a record fails the job, rather than exhaust its
// memory. The default is 16 MiB for CSV, and 128 MiB for the other formats.
func MaxRecordSize(bytes int) FileOption {
	return FileOption{"MaxRecordSize", reading, func(s *fileSettings) error {
		s.maxRecord = bytes
		return within(int64(bytes), 1, 1<<40)
	}}
}

// SetAside keeps malformed records from failing the job. They are counted under
// [MalformedCounter], and saved as JSON Lines of [Malformed] in a folder below dir that is
// named after the application.
func SetAside(dir string) FileOption {
	return FileOption{"SetAside", parsing, func(s *fileSettings) error {
		if s.setAside = dir; dir == "" {
			return fmt.Errorf("%q is no folder", dir)
		}
		return nil
	}}
}

// NoHeader says that CSV or TSV files have no header. Columns are then the record's fields
// in order, and a field named _ stands for a column to pass over.
func NoHeader() FileOption { return headerOption("NoHeader", false) }

// WithHeader makes [SaveTSV] begin each file with the names of the columns.
func WithHeader() FileOption { return headerOption("WithHeader", true) }

func headerOption(name string, header bool) FileOption {
	return FileOption{name, tables, func(s *fileSettings) error {
		s.dialect.Header = header
		return nil
	}}
}

// Separator sets the ASCII character between the fields of CSV or TSV.
func Separator(c byte) FileOption {
	return FileOption{"Separator", tables, func(s *fileSettings) error {
		s.dialect.Separator, s.dialect.Detect = c, false
		return nil
	}}
}

// Gzip compresses saved files. Readers need no option: they know an archive by its content.
func Gzip() FileOption { return compression("Gzip", ".gz", text.Gzip) }

// Zstd compresses saved files, faster than [Gzip] and smaller.
func Zstd() FileOption { return compression("Zstd", ".zst", text.Zstd) }

func compression(name, suffix string, compress func(io.Writer) (io.WriteCloser, error)) FileOption {
	return FileOption{name, saving, func(s *fileSettings) error {
		s.compress, s.suffix = compress, suffix
		return nil
	}}
}

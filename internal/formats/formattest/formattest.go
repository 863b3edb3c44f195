// Package formattest reads files in tests as a job's tasks would.
package formattest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/formats/split"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// Whole is a split size that divides no file.
const Whole = 1 << 40

// Write stores content under a name in dir, and returns the path.
func Write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// Pieces divides an input.
func Pieces(t testing.TB, path string, splitSize int64) (pieces []split.Piece) {
	t.Helper()
	input, err := storage.Process.Resolve(path, "")
	if err != nil {
		t.Fatal(err)
	}
	splits, err := split.Plan(t.Context(), input, split.Options{Size: splitSize, Indivisible: text.Compressed})
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range splits {
		pieces = append(pieces, s.Pieces...)
	}
	return pieces
}

// Format reads one piece of a text file.
type Format[T any] func(*text.File, []T, func([]T) error) error

// Scan reads an input's pieces in order, up to the first error.
func Scan[T any](t testing.TB, path string, splitSize int64, options text.Options, read Format[T], batch []T, emit func([]T) error) error {
	t.Helper()
	if options.MaxRecord == 0 {
		options.MaxRecord = 16 << 20
	}
	for _, piece := range Pieces(t, path, splitSize) {
		file, err := text.Open(t.Context(), piece, options)
		if file != nil {
			err = read(file, batch, emit)
			file.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Read returns an input's records. Its batch is small, to be reused often.
func Read[T any](t testing.TB, path string, splitSize int64, options text.Options, read Format[T]) (records []T, err error) {
	t.Helper()
	err = Scan(t, path, splitSize, options, read, make([]T, 7), func(batch []T) error {
		records = append(records, batch...)
		return nil
	})
	return records, err
}

// Benchmark times the reading of a file that holds content.
func Benchmark[T any](b *testing.B, content string, read Format[T]) {
	path, batch, records := Write(b, b.TempDir(), "input", content), make([]T, 512), 0
	b.SetBytes(int64(len(content)))
	b.ReportAllocs()
	for b.Loop() {
		err := Scan(b, path, Whole, text.Options{}, read, batch, func(batch []T) error {
			records += len(batch)
			return nil
		})
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(records), "ns/record")
}

// WantError fails the test unless err is one line that holds each of the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("got the error %v, want one line with %q", err, part)
		}
	}
}

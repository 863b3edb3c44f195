// Package inputs writes the files that the data benchmarks read. Their bytes are the same
// on every machine, so results can be checked against fixed checksums.
package inputs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"
)

// The names of the files.
const (
	Words     = "words.txt"
	Records   = "records.txt"
	Customers = "customers.csv"
	Orders    = "orders.csv"
	Edges     = "edges.csv"
)

// A writer leaves write errors for Flush to report.
type writer = func(*bufio.Writer, *splitMix)

// A generator writes one file, or a folder of so many files.
type generator struct {
	seed   splitMix
	write  writer
	files  int
	suffix string
}

var generators = map[string]generator{
	Words: {seed: 1, write: writeWords}, Records: {seed: 2, write: writeRecords}, Customers: {seed: 3, write: writeCustomers},
	Orders: {seed: 4, write: writeOrders}, Edges: {seed: 5, write: writeEdges},
}

// Ensure returns the path of an input in dir, and writes the input if it is not there.
func Ensure(dir, name string) (string, error) {
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	g, draft := generators[name], path+".partial"
	files := []string{draft}
	if g.files > 0 {
		files = nil
		for i := range g.files {
			files = append(files, filepath.Join(draft, fmt.Sprintf("%05d%s", i, g.suffix)))
		}
	}
	if err := os.MkdirAll(filepath.Dir(files[0]), 0o755); err != nil {
		return "", err
	}
	for _, name := range files {
		file, err := os.Create(name)
		if err != nil {
			return "", err
		}
		if err := errors.Join(fill(file, g.write, &g.seed), file.Close()); err != nil {
			return "", err
		}
	}
	return path, os.Rename(draft, path)
}

func fill(file io.Writer, write writer, random *splitMix) error {
	out := bufio.NewWriterSize(file, 64<<10)
	write(out, random)
	return out.Flush()
}

// splitMix is the state of a SplitMix64 generator.
type splitMix uint64

func (s *splitMix) below(n int) int {
	*s += 0x9e3779b97f4a7c15
	x := uint64(*s)
	x ^= x >> 30
	x *= 0xbf58476d1ce4e5b9
	x ^= x >> 27
	x *= 0x94d049bb133111eb
	x ^= x >> 31
	return int(x % uint64(n))
}

// writeWords writes 1 GiB of text, in which the k-th of a million words has frequency 1/k.
func writeWords(out *bufio.Writer, random *splitMix) {
	const distinct, perLine, size = 1_000_000, 12, 1 << 30
	words, upTo := make([]string, distinct), make([]int, distinct)
	weight := 0
	for k := range words {
		words[k] = letters(k) + string([]byte{'a' + byte(random.below(26)), 'a' + byte(random.below(26)), 'a' + byte(random.below(26))})
		weight += (1 << 40) / (k + 1)
		upTo[k] = weight
	}
	for n, written := 1, 0; ; n++ {
		word := words[sort.SearchInts(upTo, random.below(weight)+1)]
		_, _ = out.WriteString(word)
		written += len(word) + 1
		if n%perLine > 0 {
			_ = out.WriteByte(' ')
		} else if _ = out.WriteByte('\n'); written >= size {
			return
		}
	}
}

// letters numbers words a to z, aa, ba, and so on.
func letters(k int) string {
	first := string(rune('a' + k%26))
	if k < 26 {
		return first
	}
	return first + letters(k/26-1)
}

// writeRecords writes ten million random lines of 100 bytes.
func writeRecords(out *bufio.Writer, random *splitMix) {
	const symbols = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	for range 10_000_000 {
		for range 99 {
			_ = out.WriteByte(symbols[random.below(len(symbols))])
		}
		_ = out.WriteByte('\n')
	}
}

const customers = 1_000_000

func writeCustomers(out *bufio.Writer, random *splitMix) {
	for id := range customers {
		_, _ = fmt.Fprintf(out, "%d,customer%[1]d,region%d\n", id, random.below(1000))
	}
}

func writeOrders(out *bufio.Writer, random *splitMix) {
	for id := range 20 * customers {
		customer, cents := random.below(customers), random.below(100_000)+1
		_, _ = fmt.Fprintf(out, "%d,%d,%d\n", id, customer, cents)
	}
}

// writeEdges links each vertex to the next, and to up to 18 others, mostly low ones.
func writeEdges(out *bufio.Writer, random *splitMix) {
	const vertices = 500_000
	link := func(from, to int) { _, _ = fmt.Fprintf(out, "%d,%d\n", from, to) }
	for from := range vertices {
		link(from, (from+1)%vertices)
		for extra := random.below(19); extra > 0; extra-- {
			ceiling := random.below(vertices) + 1
			link(from, random.below(ceiling))
		}
	}
}

package text_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
	"github.com/bobbin-cluster/bobbin/internal/formats/split"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

func readLines(t testing.TB, path string, splitSize int64) ([]string, error) {
	return formattest.Read(t, path, splitSize, text.Options{}, (*text.File).ReadLines)
}

func scanLines(content string) (lines []string) {
	scanner := bufio.NewScanner(strings.NewReader(strings.TrimPrefix(content, "\ufeff")))
	scanner.Buffer(nil, 1<<30)
	for scanner.Scan() {
		lines = append(lines, scanner.Text())
	}
	return lines
}

func compress(t testing.TB, with func(io.Writer) (io.WriteCloser, error), content string) string {
	var archive bytes.Buffer
	w, err := with(&archive)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(w, content); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return archive.String()
}

func TestEverySplitSizeGivesTheSameLines(t *testing.T) {
	dir := t.TempDir()
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		long := seed%10 == 0
		content := []string{"", "\ufeff"}[r.IntN(2)] + "\n"[:r.IntN(2)] + "first\n"
		for range r.IntN(20) {
			content += []string{"\n", "\r\n", "a", "é", "\ufeff", "\r", " b", "\xff", "\x00"}[r.IntN(9)]
			if long {
				content += strings.Repeat("x", r.IntN(150_000))
			}
		}
		path, want := formattest.Write(t, dir, "lines", content), scanLines(content)
		for size := int64(1); size <= int64(len(content)); size++ {
			if long {
				size += 20_000 + r.Int64N(size)
			}
			if got, err := readLines(t, path, size); err != nil || !slices.Equal(got, want) {
				t.Fatalf("seed %d, split size %d: got %.40q, %v; want %.40q", seed, size, got, err, want)
			}
		}
	}
}

func TestEveryWayOfSavingGivesTheSameLines(t *testing.T) {
	const clean = "één\ntwo\n\nfour\n"
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"crlf":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"cr":              strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline": strings.TrimSuffix(clean, "\n"),
		"utf-16le":        little,
		"utf-16be":        big,
		"a.gz":            compress(t, text.Gzip, "\ufeff"+clean),
		"a.ZST":           compress(t, text.Zstd, little),
		"two members.gz":  compress(t, text.Gzip, clean[:7]) + compress(t, text.Gzip, clean[7:]),
		"two frames.zst":  compress(t, text.Zstd, clean[:7]) + compress(t, text.Zstd, clean[7:]),
		"unnamed gzip":    compress(t, text.Gzip, clean),
		"unnamed zstd":    compress(t, text.Zstd, clean),
	} {
		path := formattest.Write(t, t.TempDir(), name, content)
		for _, size := range []int64{1, 5, formattest.Whole} {
			if got, err := readLines(t, path, size); err != nil || !slices.Equal(got, scanLines(clean)) {
				t.Errorf("%s, split size %d: got %q, %v", name, size, got, err)
			}
		}
	}
}

func TestADamagedArchiveIsNeverAShortAnswer(t *testing.T) {
	var content strings.Builder
	for i := range 40_000 {
		fmt.Fprintln(&content, i)
	}
	dir := t.TempDir()
	for name, with := range map[string]func(io.Writer) (io.WriteCloser, error){"a.gz": text.Gzip, "a.zst": text.Zstd} {
		archive := compress(t, with, content.String())
		for length := 0; length < len(archive); length++ {
			if length > 40 && length < len(archive)-20 {
				length = min(length+1009, len(archive)-20)
			}
			_, err := readLines(t, formattest.Write(t, dir, name, archive[:length]), 100)
			formattest.WantError(t, err, name, "the archive is truncated")
			if _, ok := errors.AsType[*split.ContentError](err); !ok {
				t.Fatalf("%v would be retried", err)
			}
		}
		flipped := []byte(archive)
		flipped[len(flipped)/2] ^= 1
		_, err := readLines(t, formattest.Write(t, dir, name, string(flipped)), 100)
		formattest.WantError(t, err, name, "the archive is")

		if got, err := readLines(t, formattest.Write(t, dir, name, compress(t, with, "")), 100); err != nil || got != nil {
			t.Errorf("an empty %s gave %q, %v", name, got, err)
		}
	}
}

func TestOtherKindsOfFileAreNamed(t *testing.T) {
	for content, kind := range map[string]string{"PK\x03\x04rest": "zip", "BZh61AY&SYrest": "bzip2", "PAR1\x15\x04": "Parquet"} {
		_, err := readLines(t, formattest.Write(t, t.TempDir(), "f", content), 2)
		formattest.WantError(t, err, kind)
	}
}

func TestTheLimitOnARecordIsExact(t *testing.T) {
	dir := t.TempDir()
	for _, limit := range []int{10, 100_000} {
		for _, end := range []string{"", "\nlast\n"} {
			for _, size := range []int64{int64(limit / 3), formattest.Whole} {
				read := func(length int) error {
					path := formattest.Write(t, dir, "f", "one\n"+strings.Repeat("x", length)+end)
					_, err := formattest.Read(t, path, size, text.Options{MaxRecord: limit}, (*text.File).ReadLines)
					return err
				}
				if err := read(limit); err != nil {
					t.Error(err)
				}
				formattest.WantError(t, read(limit+1), "line 2", "MaxRecordSize")
			}
		}
	}
}

func TestAFileThatChangedIsRefused(t *testing.T) {
	path := formattest.Write(t, t.TempDir(), "f", "one\ntwo\n")
	piece := formattest.Pieces(t, path, 4)[0]
	if err := os.Truncate(path, 4); err != nil {
		t.Fatal(err)
	}
	_, err := text.Open(t.Context(), piece, text.Options{})
	formattest.WantError(t, err, path, "has 4 bytes, and had 8")
}

func FuzzLines(f *testing.F) {
	f.Add("\ufeffa\r\n\nb", uint8(2))
	f.Add("a\rb\r", uint8(1))
	f.Add(compress(f, text.Gzip, "a\nb\n"), uint8(3))
	f.Add(compress(f, text.Zstd, "a\nb\n"), uint8(3))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string, size uint8) {
		path := formattest.Write(t, dir, "f", content)
		want, wantErr := readLines(t, path, formattest.Whole)
		got, err := readLines(t, path, int64(size)+1)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || !slices.Equal(got, want) {
			t.Fatalf("in pieces: %q, %v; whole: %q, %v", got, err, want, wantErr)
		}
	})
}

func BenchmarkReadLines(b *testing.B) {
	for _, mean := range []int{12, 100} {
		b.Run(fmt.Sprint(mean, " bytes"), func(b *testing.B) {
			r := rand.New(rand.NewPCG(1, 1))
			var content strings.Builder
			for content.Len() < 64<<20 {
				content.WriteString(strings.Repeat("x", mean/2+r.IntN(mean)) + "\n")
			}
			formattest.Benchmark(b, content.String(), (*text.File).ReadLines)
		})
	}
}

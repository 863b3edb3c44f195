package parquet_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
	"github.com/bobbin-cluster/bobbin/internal/formats/parquet"
)

func encodeTo[T any](to io.Writer, records []T) error {
	w, err := parquet.NewWriter[T](to, &pq.Snappy)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(records, 512) {
		if err := w.Write(batch); err != nil {
			return err
		}
	}
	return w.Close()
}

func save[T any](t testing.TB, records []T) string {
	var file bytes.Buffer
	if err := encodeTo(&file, records); err != nil {
		t.Fatal(err)
	}
	return formattest.Write(t, t.TempDir(), "in.parquet", file.String())
}

func scan[T any](t testing.TB, path string, splitSize int64, batch []T, emit func([]T) error) error {
	reader, err := parquet.NewReader[T]()
	for _, piece := range formattest.Pieces(t, path, splitSize) {
		if err == nil {
			err = reader.Read(t.Context(), piece, batch, emit)
		}
	}
	return err
}

func read[T any](t testing.TB, path string, splitSize int64) (records []T, err error) {
	err = scan(t, path, splitSize, make([]T, 7), func(batch []T) error {
		records = append(records, batch...)
		return nil
	})
	return records, err
}

type point struct {
	X int32
	Y *string
}

type everything struct {
	point
	Flag    bool
	Tiny    int8
	Huge    uint64
	Word    uint32
	Single  float32
	Text    string `parquet:"some text"`
	Raw     []byte
	Fixed   [3]byte
	At      time.Time
	Exact   time.Time `parquet:",nanos"`
	Day     time.Time `parquet:",date"`
	Maybe   *point
	Grid    [][]*int
	Points  []point
	Lookup  map[string][]point
	Layered []map[int]map[string]bool
}

func some[V any](r *rand.Rand, one func() V) (values []V) {
	for range r.IntN(3) {
		values = append(values, one())
	}
	return values
}

func maybe[V any](r *rand.Rand, value V) *V {
	if r.IntN(2) == 0 {
		return nil
	}
	return &value
}

func someEntries[K comparable, V any](r *rand.Rand, one func() (K, V)) map[K]V {
	entries := map[K]V{}
	for range r.IntN(3) {
		key, value := one()
		entries[key] = value
	}
	if len(entries) == 0 {
		return nil
	}
	return entries
}

func randomRecords(seed uint64, n int) []everything {
	r := rand.New(rand.NewPCG(seed, 2))
	word := func() string { return strings.Repeat("é", r.IntN(5)) }
	somewhere := func() point { return point{r.Int32() - 1<<30, maybe(r, word())} }
	records := make([]everything, n)
	for i := range records {
		records[i] = everything{
			point: somewhere(), Flag: r.IntN(2) == 0, Tiny: int8(r.Int()), Huge: r.Uint64(), Word: r.Uint32(), Single: r.Float32(),
			Text: word(), Raw: []byte{0xff, byte(i)}, Fixed: [3]byte{1, byte(i)}, Maybe: maybe(r, somewhere()),
			At:     time.UnixMicro(r.Int64N(1<<55) - 1<<54).UTC(),
			Exact:  time.Unix(0, r.Int64()).UTC(),
			Day:    time.Date(1960, 1, r.IntN(30_000), 0, 0, 0, 0, time.UTC),
			Grid:   some(r, func() []*int { return some(r, func() *int { return maybe(r, r.Int()) }) }),
			Points: some(r, somewhere),
			Lookup: someEntries(r, func() (string, []point) { return word(), some(r, somewhere) }),
			Layered: some(r, func() map[int]map[string]bool {
				return someEntries(r, func() (int, map[string]bool) {
					return r.IntN(9), someEntries(r, func() (string, bool) { return word(), true })
				})
			}),
		}
	}
	return records
}

func wantSame[T any](t *testing.T, got []T, err error, want []T) {
	t.Helper()
	if err != nil || len(got) != len(want) {
		t.Fatalf("got %d records and %v, want %d", len(got), err, len(want))
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("record %d:\n got %+v\nwant %+v", i, got[i], want[i])
		}
	}
}

func TestRandomRecordsComeBack(t *testing.T) {
	for seed, n := range []int{0, 1, 7, 300, 40_000} {
		want := randomRecords(uint64(seed), n)
		got, err := read[everything](t, save(t, want), formattest.Whole)
		wantSame(t, got, err, want)
	}
	got, err := read[time.Time](t, save(t, []time.Time{{}}), 10)
	wantSame(t, got, err, []time.Time{{}})
}

func TestEverySplitSizeGivesTheSameRecords(t *testing.T) {
	type record struct {
		N    int64
		Tags []string // in the older form, with no wrapper
	}
	var want []record
	for i := range 100 {
		want = append(want, record{int64(i), append([]string(nil), strings.Fields("a b c"[:i%6])...)})
	}
	var file bytes.Buffer
	if err := pq.Write(&file, want, pq.MaxRowsPerRowGroup(9)); err != nil {
		t.Fatal(err)
	}
	path := formattest.Write(t, t.TempDir(), "f", file.String())
	for size := int64(20); size < 2*int64(file.Len()); size += size / 2 {
		got, err := read[record](t, path, size)
		wantSame(t, got, err, want)
	}
}

func TestLargeRecordsAreFlushedInRowGroups(t *testing.T) {
	want := slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 70)
	path := save(t, want)
	content, _ := os.ReadFile(path)
	if file, err := pq.OpenFile(bytes.NewReader(content), int64(len(content))); err != nil || len(file.RowGroups()) != 3 {
		t.Fatalf("want 3 row groups: %v", err)
	}
	got, err := read[string](t, path, 1<<20)
	wantSame(t, got, err, want)
}

func TestOnlyTheColumnsAskedForAreRead(t *testing.T) {
	type wide struct {
		Unwanted string
		UserID   int32
	}
	path := save(t, []wide{{"a marker in a page", 7}})
	content, _ := os.ReadFile(path)
	formattest.Write(t, "", path, strings.ReplaceAll(string(content), "marker", "DAMAGE"))
	_, err := read[wide](t, path, formattest.Whole)
	formattest.WantError(t, err, "in.parquet, row 1", "Unwanted is damaged")

	type narrow struct {
		ID float64 `parquet:"user_id"`
	}
	got, err := read[narrow](t, path, formattest.Whole)
	wantSame(t, got, err, []narrow{{7}})
}

func failure[T any](t *testing.T, path string) error {
	_, err := read[T](t, path, formattest.Whole)
	return err
}

func TestNoValueIsAlteredToFit(t *testing.T) {
	type record struct {
		N    int
		Big  uint64
		Note *string
	}
	path := save(t, []record{{1, 1, new("a")}, {-300, math.MaxUint64, nil}})
	formattest.WantError(t, failure[struct{ N int8 }](t, path), "row 2: N: -300 does not fit in int8")
	formattest.WantError(t, failure[struct{ N uint64 }](t, path), "row 2: N: -300 does not fit in uint64")
	formattest.WantError(t, failure[struct{ Big int64 }](t, path), "18446744073709551615 does not fit in int64")
	formattest.WantError(t, failure[struct{ Note string }](t, path), "row 2: Note is null")
	formattest.WantError(t, failure[struct{ Note int }](t, path), `field Note has type int, but the column "Note" holds STRING`)
	formattest.WantError(t, failure[struct{ N []int }](t, path), "field N has type []int")
	formattest.WantError(t, failure[struct{ Notes string }](t, path), `no column is named Notes: there are ["N" "Big" "Note"]`)

	formattest.WantError(t, encodeTo(io.Discard, []point{{Y: new("\xff")}}), "Y: \"\\xff\" is not UTF-8")
	formattest.WantError(t, encodeTo(io.Discard, []everything{{}}), "Exact: nanoseconds reach only")
	formattest.WantError(t, parquet.Check[struct{ A struct{ secret int } }](), "A.secret is unexported")
	formattest.WantError(t, parquet.Check[struct{ Any fmt.Stringer }](), "Any has type fmt.Stringer")
	type tree struct{ Children []tree }
	formattest.WantError(t, parquet.Check[tree](), "Children holds its own type")
}

func TestATruncatedFileIsAnError(t *testing.T) {
	content, _ := os.ReadFile(save(t, []point{{X: 1}}))
	dir := t.TempDir()
	for length := range content {
		path := formattest.Write(t, dir, "cut.parquet", string(content[:length]))
		formattest.WantError(t, failure[point](t, path), "cut.parquet: this is not a whole Parquet file")
	}
}

func FuzzDamagedFilesDoNotCrash(f *testing.F) {
	type record struct {
		X      int32
		Lookup map[string][]point
	}
	content, _ := os.ReadFile(save(f, []record{{1, map[string][]point{"a": {{2, new("b")}, {}}}}, {}}))
	f.Add(content)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := failure[record](t, formattest.Write(t, dir, "fuzzed", string(content))); err != nil && !strings.Contains(err.Error(), "fuzzed") {
			t.Fatalf("the error does not name the file: %v", err)
		}
	})
}

func BenchmarkParquet(b *testing.B) {
	type order struct {
		ID, Customer int64
		Region       string
	}
	r, records := rand.New(rand.NewPCG(1, 1)), make([]order, 2_000_000)
	for i := range records {
		records[i] = order{int64(i), r.Int64N(1e6), fmt.Sprint("region ", r.IntN(1000))}
	}
	path := save(b, records)
	for name, run := range map[string]func() error{
		"write": func() error { return encodeTo(io.Discard, records) },
		"read": func() error {
			return scan(b, path, formattest.Whole, make([]order, 512), func([]order) error { return nil })
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(records)), "ns/record")
		})
	}
}

//go:build duckdb

package parquet_test

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset/parquet"
)

// The same table is defined twice, in SQL and in Go. Each side writes it for the other to check.
const (
	rows    = 30_000
	flatSQL = `SELECT i - 5 AS id, (i % 256 - 128)::TINYINT AS tiny, (18446744073709551615 - i)::UBIGINT AS huge,
		i % 3 = 0 AS flag, i / 7 AS ratio, 'é "' || (i % 100) || '",' || chr(10) AS text,
		CASE i % 3 WHEN 0 THEN NULL WHEN 1 THEN '' ELSE 'x' END AS note, CASE WHEN i % 2 = 0 THEN i END AS even,
		TIMESTAMPTZ '1969-12-31 23:00:00+00' + to_microseconds(i * 1000003) AS seen, DATE '1960-01-01' + i::INT AS day
		FROM range(30000) t(i)`
	nestedSQL = `SELECT i AS id, list_transform(range(i % 4), lambda x: CASE WHEN x <> 1 THEN x END) AS numbers,
		CASE WHEN i % 2 = 0 THEN {'x': i, 'tags': ['a', 'b']} END AS place, MAP {'k': [i]} AS lookup, '\xFF\x00'::BLOB AS raw
		FROM range(30000) t(i)`
)

type flat struct {
	ID    int64
	Tiny  int8
	Huge  uint64
	Flag  bool
	Ratio float64
	Text  string
	Note  *string
	Even  *int
	Seen  time.Time
	Day   time.Time `parquet:",date" layout:"2006-01-02"`
}

func flatRow(i int) flat {
	row := flat{
		ID: int64(i - 5), Tiny: int8(i%256 - 128), Huge: ^uint64(i), Flag: i%3 == 0, Ratio: float64(i) / 7,
		Text: fmt.Sprintf("é \"%d\",\n", i%100), Note: []*string{nil, new(""), new("x")}[i%3],
		Seen: time.UnixMicro(int64(i)*1000003 - 3600e6).UTC(), Day: time.Date(1960, 1, 1+i, 0, 0, 0, 0, time.UTC),
	}
	if i%2 == 0 {
		row.Even = &i
	}
	return row
}

type place struct {
	X    int64    `parquet:"x" json:"x"`
	Tags []string `parquet:"tags" json:"tags"`
}

type nested struct {
	ID      int64
	Numbers []*int64
	Place   *place
	Lookup  map[string][]int64
	Raw     []byte `json:"-"`
}

func nestedRow(i int) nested {
	row := nested{ID: int64(i), Lookup: map[string][]int64{"k": {int64(i)}}, Raw: []byte{0xff, 0}}
	row.Numbers = append(row.Numbers, []*int64{new(int64(0)), nil, new(int64(2))}[:i%4]...)
	if i%2 == 0 {
		row.Place = &place{int64(i), []string{"a", "b"}}
	}
	return row
}

func duckdb(t *testing.T, sql string) string {
	t.Helper()
	program := os.Getenv("BOBBIN_TEST_DUCKDB")
	if program == "" {
		t.Fatal("run this test with make test-duckdb")
	}
	command := exec.Command(program, "-init", os.DevNull, "-csv", "-noheader", "-c", "SET autoinstall_known_extensions = false; "+sql)
	var stderr strings.Builder
	command.Env, command.Stderr = append(os.Environ(), "TZ=UTC"), &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

var jobs int

func run[R any](t *testing.T, build func(b *dataset.Builder) dataset.Action[R]) R {
	t.Helper()
	c, err := appmaster.NewContext(t.Context(), appmaster.Options{Master: "local[2]"})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	jobs++
	result, err := dataset.Define(fmt.Sprint("job ", jobs), func(b *dataset.Builder, _ int) dataset.Action[R] { return build(b) }).Run(c, 0)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantRows[T any](t *testing.T, n int, want func(int) T, read func(b *dataset.Builder) dataset.Dataset[T]) {
	t.Helper()
	got := run(t, func(b *dataset.Builder) dataset.Action[[]T] { return read(b).Collect() })
	if len(got) != n {
		t.Fatalf("got %d rows, want %d", len(got), n)
	}
	for i := range got {
		if !reflect.DeepEqual(got[i], want(i)) {
			t.Fatalf("row %d:\n got %+v\nwant %+v", i, got[i], want(i))
		}
	}
}

func TestReadingWhatDuckDBWrites(t *testing.T) {
	dir := t.TempDir()
	for _, options := range []string{"COMPRESSION snappy", "COMPRESSION zstd, PARQUET_VERSION v2", "COMPRESSION gzip", "COMPRESSION lz4_raw", "COMPRESSION brotli"} {
		duckdb(t, fmt.Sprintf("COPY (%s) TO '%s/flat.parquet' (ROW_GROUP_SIZE 4096, %s); COPY (%s) TO '%[2]s/nested.parquet' (%[3]s)", flatSQL, dir, options, nestedSQL))
		wantRows(t, rows, flatRow, func(b *dataset.Builder) dataset.Dataset[flat] {
			return parquet.Read[flat](b, dir+"/flat.parquet", parquet.SplitSize(50_000))
		})
		wantRows(t, rows, nestedRow, func(b *dataset.Builder) dataset.Dataset[nested] {
			return parquet.Read[nested](b, dir+"/nested.parquet")
		})
	}
	for name, options := range map[string]string{"a.csv": "HEADER", "b.csv.gz": "DELIMITER ';'", "c.csv.zst": "FORCE_QUOTE *"} {
		duckdb(t, fmt.Sprintf("COPY (%s) TO '%s/%s' (%s)", flatSQL, dir, name, options))
		wantRows(t, rows, flatRow, func(b *dataset.Builder) dataset.Dataset[flat] {
			return dataset.ReadCSV[flat](b, dir+"/"+name, dataset.SplitSize(100_000))
		})
	}
}

func TestDuckDBsOtherTypes(t *testing.T) {
	type other struct {
		Price   float64
		Exact   string
		Wide    float64
		Whole   int
		UUID    string
		Mood    string
		Clock   time.Duration
		Nanos   time.Time
		Millis  time.Time
		Nothing *int
	}
	path := t.TempDir() + "/other.parquet"
	duckdb(t, `COPY (SELECT -19.99::DECIMAL(9,2) AS price, -12345678901234567890.123::DECIMAL(38,3) AS exact, -0.1::DECIMAL(30,1) AS wide,
		7::DECIMAL(38,0) AS whole, '123e4567-e89b-12d3-a456-426614174000'::UUID AS uuid, 'ok'::ENUM('ok', 'sad') AS mood, TIME '01:02:03' AS clock,
		TIMESTAMP_NS '1970-01-01 00:00:01.000000001' AS nanos, TIMESTAMP_MS '1969-12-31 23:59:59.5' AS millis, NULL AS nothing) TO '`+path+`'`)
	want := other{
		-19.99, "-12345678901234567890.123", -0.1, 7, "123e4567-e89b-12d3-a456-426614174000", "ok",
		3723 * time.Second, time.Unix(1, 1).UTC(), time.UnixMilli(-500).UTC(), nil,
	}
	wantRows(t, 1, func(int) other { return want }, func(b *dataset.Builder) dataset.Dataset[other] { return parquet.Read[other](b, path) })
}

func TestDuckDBReadsOurs(t *testing.T) {
	flats := func(b *dataset.Builder) dataset.Dataset[flat] {
		return dataset.Map(dataset.Range(b, rows, dataset.Partitions(3)), flatRow)
	}
	type saved = dataset.Action[dataset.Saved]
	for _, test := range []struct {
		want, read string
		save       func(b *dataset.Builder, dir string) saved
	}{
		{flatSQL, "read_parquet('%s/part-*')", func(b *dataset.Builder, dir string) saved { return parquet.Save(flats(b), dir) }},
		{flatSQL, "read_parquet('%s/part-*')", func(b *dataset.Builder, dir string) saved { return parquet.Save(flats(b), dir, parquet.Gzip()) }},
		{nestedSQL, "read_parquet('%s/part-*')", func(b *dataset.Builder, dir string) saved {
			return parquet.Save(dataset.Map(dataset.Range(b, rows), nestedRow), dir, parquet.Zstd())
		}},
		{flatSQL + " WHERE false", "read_parquet('%s/part-*')", func(b *dataset.Builder, dir string) saved {
			return parquet.Save(flats(b).Filter(func(flat) bool { return false }), dir)
		}},
		{flatSQL, "read_csv('%s/part-*', allow_quoted_nulls = false, types = {'Huge': UBIGINT})", func(b *dataset.Builder, dir string) saved {
			return dataset.SaveCSV(flats(b), dir, dataset.Gzip())
		}},
		{flatSQL, "(SELECT * REPLACE (Seen::TIMESTAMPTZ AS Seen, Day::DATE AS Day) FROM read_json('%s/part-*'))", func(b *dataset.Builder, dir string) saved {
			return dataset.SaveJSON(flats(b), dir, dataset.Zstd())
		}},
	} {
		dir := t.TempDir()
		run(t, func(b *dataset.Builder) saved { return test.save(b, dir) })
		ours := "FROM " + fmt.Sprintf(test.read, dir)
		if differences := duckdb(t, fmt.Sprintf("((%s) EXCEPT ALL (%s)) UNION ALL ((%[2]s) EXCEPT ALL (%[1]s)) LIMIT 3", ours, test.want)); differences != "" {
			t.Errorf("%s differs in %s", ours, differences)
		}
	}
}

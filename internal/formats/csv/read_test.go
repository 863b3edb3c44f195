package csv_test

import (
	standard "encoding/csv"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/formats/csv"
	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

var (
	withHeader = csv.Dialect{Separator: ',', Quoted: true, Header: true, Detect: true}
	byPosition = csv.Dialect{Separator: ',', Quoted: true}
	tabs       = csv.Dialect{Separator: '\t'}
)

func format[T any](t testing.TB, d csv.Dialect) formattest.Format[T] {
	reader, err := csv.NewReader[T](d)
	if err != nil {
		t.Fatal(err)
	}
	return reader.Read
}

func parse[T any](t *testing.T, d csv.Dialect, content string, splitSize int64) ([]T, error) {
	return formattest.Read(t, formattest.Write(t, t.TempDir(), "in.csv", content), splitSize, text.Options{}, format[T](t, d))
}

type order struct {
	ID       int
	Customer string `csv:"customer name"`
	Price    float64
}

func TestEverySplitSizeGivesTheSameRecords(t *testing.T) {
	dir := t.TempDir()
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 1))
		var content strings.Builder
		w := standard.NewWriter(&content)
		w.UseCRLF = r.IntN(2) == 0
		content.WriteString([]string{"", "\ufeff"}[r.IntN(2)])
		var want [][3]string
		for range 1 + r.IntN(6) {
			var record [3]string
			for i := range record {
				for range r.IntN(4) {
					record[i] += []string{"\n", `"`, ",", "a", "é", "1,2,3\n", "long enough"}[r.IntN(7)]
				}
			}
			if err := w.Write(record[:]); err != nil {
				t.Fatal(err)
			}
			for i := 0; w.UseCRLF && i < len(record); i++ {
				record[i] = strings.ReplaceAll(record[i], "\n", "\r\n")
			}
			want = append(want, record)
		}
		w.Flush()
		file := content.String()
		if r.IntN(2) == 0 {
			file = strings.TrimRight(file, "\r\n")
		}
		path := formattest.Write(t, dir, "f", file)
		for size := int64(1); size <= int64(len(file)); size += 1 + size/16 {
			got, err := formattest.Read(t, path, size, text.Options{}, format[[3]string](t, byPosition))
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("seed %d, split size %d, file %q: got %q, %v", seed, size, file, got, err)
			}
		}
	}
}

// The hard cases: a split deep inside a cell that looks like rows, far from any quote, and
// quotes that could each be opening or closing.
func TestLongQuotedCellsAtEverySplitSize(t *testing.T) {
	const limit = 200_000
	dir := t.TempDir()
	for name, cell := range map[string]func(r *rand.Rand) string{
		"rare and long": func(r *rand.Rand) string {
			if r.IntN(30_000) > 0 {
				return "x"
			}
			return strings.Repeat("7,fake\n", 20_000) + "end"
		},
		"ending in a line feed": func(*rand.Rand) string { return "7,fake\n" },
		"only line feeds":       func(r *rand.Rand) string { return "\n\n"[r.IntN(2):] },
	} {
		type record struct {
			N    int
			Text string
		}
		r, want := rand.New(rand.NewPCG(3, 3)), make([]record, 90_000)
		for i := range want {
			want[i] = record{i, cell(r)}
		}
		path := formattest.Write(t, dir, "f", encode(t, withHeader, want))
		for _, size := range []int64{33_333, 250_000, formattest.Whole} {
			got, err := formattest.Read(t, path, size, text.Options{MaxRecord: limit}, format[record](t, withHeader))
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s, split size %d: %d records, %v", name, size, len(got), err)
			}
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []order{{1, "Ann", 2.5}, {2, `B, "b"`, 3}}
	const second = `"B, ""b"""`
	for name, content := range map[string]string{
		"clean":           "id,customer name,price\n1,Ann,2.5\n2," + second + ",3\n",
		"windows":         "\ufeffID,Customer_Name,PRICE\r\n1,Ann,2.5\r\n2," + second + ",3",
		"old mac":         "id,customer name,price\r1,Ann,2.5\r2," + second + ",3\r",
		"semicolons":      "sep=;\nid;customer name;price\n1;Ann;2.5\n2;" + second + ";3\n",
		"tabs":            "id\tcustomer name\tprice\n1\tAnn\t2.5\n2\t" + second + "\t3\n",
		"a title":         "Orders, by price,,\n,,\n\nid,customer name,price\n1,Ann,2.5\n2," + second + ",3\n",
		"empty rows":      "id,customer name,price\n\n1,Ann,2.5\n,,\n \n2," + second + ",3\n\n",
		"other columns":   "price,note,customer name,id\n2.5,\"a\nb\",Ann,1\n3,," + second + ",2\n",
		"all quoted":      `"id","customer name","price"` + "\n" + `"1","Ann","2.5"` + "\n" + `"2",` + second + `,"3"`,
		"padded numbers":  " id , customer name , price \n 1 ,Ann, +2.50\n002," + second + ",3e0 \n",
		"spaced":          "id, customer name, price\n1.0, Ann, 2.5\n2," + second + ", 3\n",
		"trailing commas": "id,customer name,price\n1,Ann,2.5,\n2," + second + ",3,,\n",
	} {
		for _, size := range []int64{1, 9, formattest.Whole} {
			if got, err := parse[order](t, withHeader, content, size); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s, split size %d: got %v, %v", name, size, got, err)
			}
		}
	}
	for _, content := range []string{"", "\n\n", "id,customer name,price"} {
		if got, err := parse[order](t, withHeader, content, 5); err != nil || got != nil {
			t.Errorf("%q gave %v, %v", content, got, err)
		}
	}
}

func TestMalformedInputNamesFilePlaceAndCause(t *testing.T) {
	const head = "id,customer name,price\n1,\"A\nB\",2\n"
	for content, want := range map[string]string{
		head + "x,Ann,2\n":                          `in.csv, line 4: ID is "x": it is not a whole number`,
		head + ",Ann,2\n":                           "line 4: ID is empty: make the field a pointer",
		head + "99999999999999999999,Ann,2\n":       "line 4: ID is \"99999999999999999999\": it does not fit in int",
		head + "2,Ann,\"2,5\"\n":                    `line 4: Price is "2,5": it is not a number`,
		head + "2,Ann\n":                            "line 4: the header has 3 fields, and this row has 2",
		head + "2,Ann,3,4\n":                        "line 4: the header has 3 fields, and this row has 4",
		head + "2,\"Ann\"x,3\n":                     "line 4: text follows a closing quote",
		head + "2,\"Ann,3\n4,Bob,5\n":               "line 4: a quote is never closed",
		head + "2,Andr\xe9,3\n4,Bob,5\n":            "line 4: customer name is \"Andr\\xe9\": it is not UTF-8",
		"id,customer name,cost\n1,Ann,2\n":          `no column is named Price: the header has ["id" "customer name" "cost"]`,
		"id, customer name, price\n1, \"Ann\", 2\n": "line 2: a space stands before an opening quote",
		head + "1.000,Ann,2\n":                      `line 4: ID is "1.000"`,
		"1,Ann,2\n":                                 "read it with NoHeader()",
		"id,customer name,price,price \n":           `columns 3 ("price") and 4 ("price ") could both be Price`,
	} {
		for _, size := range []int64{3, formattest.Whole} {
			_, err := parse[order](t, withHeader, content, size)
			formattest.WantError(t, err, want)
		}
	}
	_, err := parse[order](t, byPosition, "1;Ann;2\n", 100)
	formattest.WantError(t, err, "Separator(';')")
	_, err = parse[order](t, csv.Dialect{Separator: '\t', Header: true}, "id,customer name,price\n", 100)
	formattest.WantError(t, err, "read it with ReadCSV")
}

func TestSetAsideKeepsTheRest(t *testing.T) {
	path := formattest.Write(t, t.TempDir(), "f", "1,a,1\nx,b,2\n3,\"c\"c,3\r\n4,d,4\n")
	for size := int64(1); size < 32; size++ {
		var aside []string
		options := text.Options{SetAside: func(offset int64, record string, _ error) error {
			aside = append(aside, fmt.Sprint(offset, ":", record))
			return nil
		}}
		got, err := formattest.Read(t, path, size, options, format[order](t, byPosition))
		if err != nil || !slices.Equal(got, []order{{1, "a", 1}, {4, "d", 4}}) || !slices.Equal(aside, []string{"6:x,b,2", `12:3,"c"c,3`}) {
			t.Fatalf("split size %d: got %v and %q, %v", size, got, aside, err)
		}
	}
}

func checkIntegers[V int8 | int32 | int64 | uint32 | uint64](t *testing.T, cells []string) {
	var want []V
	for _, cell := range cells {
		n, ok := new(big.Int).SetString(cell, 10)
		if v := V(n.Uint64()); ok && n.Sign() >= 0 && fmt.Sprint(v) == n.String() {
			want = append(want, v)
		} else if v := V(n.Int64()); ok && fmt.Sprint(v) == n.String() {
			want = append(want, v)
		}
	}
	path := formattest.Write(t, t.TempDir(), "f", strings.Join(cells, "\n"))
	ignore := text.Options{SetAside: func(int64, string, error) error { return nil }}
	if got, err := formattest.Read(t, path, formattest.Whole, ignore, format[V](t, byPosition)); err != nil || !slices.Equal(got, want) {
		t.Errorf("%T: got %v, %v\nwant %v", V(0), got, err, want)
	}
}

func TestIntegersAtTheEdgesOfTheirTypes(t *testing.T) {
	var cells []string
	for _, base := range []int64{2, 10} {
		for exponent := range int64(66) {
			for delta := int64(-1); delta <= 1; delta++ {
				n := new(big.Int).Exp(big.NewInt(base), big.NewInt(exponent), nil)
				n.Add(n, big.NewInt(delta))
				cells = append(cells, n.String(), "00"+n.String(), new(big.Int).Neg(n).String())
			}
		}
	}
	checkIntegers[int8](t, cells)
	checkIntegers[int32](t, cells)
	checkIntegers[int64](t, cells)
	checkIntegers[uint32](t, cells)
	checkIntegers[uint64](t, cells)
}

func TestFloatsAreTheNearestOnes(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	cells := []string{"-0", "5.", ".5", "1e3", "999999999999999", "9007199254740993"}
	for range 20_000 {
		cells = append(cells, strconv.FormatFloat(r.NormFloat64()*math.Pow10(r.IntN(14)), 'f', r.IntN(14), 64))
	}
	got, err := parse[float64](t, tabs, strings.Join(cells, "\n"), formattest.Whole)
	if err != nil {
		t.Fatal(err)
	}
	for i, cell := range cells {
		if want, _ := strconv.ParseFloat(cell, 64); math.Float64bits(got[i]) != math.Float64bits(want) {
			t.Fatalf("%s gave %v", cell, got[i])
		}
	}
}

func TestTimes(t *testing.T) {
	want := time.Date(2024, 1, 31, 9, 30, 0, 5e8, time.UTC)
	got, err := parse[time.Time](t, tabs, "2024-01-31T09:30:00.5Z\n2024-01-31 09:30:00.5\n2024-01-31 10:30:00.5+01\n2024-01-31 04:00:00.5-05:30\n2024-01-31T10:30:00.5+0100\n", 50)
	if err != nil || len(got) != 5 || slices.ContainsFunc(got, func(at time.Time) bool { return !at.Equal(want) }) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = parse[time.Time](t, tabs, "01/02/2024\n", 50)
	formattest.WantError(t, err, `"01/02/2024"`, "layout:")
}

func TestNothingIsAllocatedPerRecord(t *testing.T) {
	const rows = 50_000
	path := formattest.Write(t, t.TempDir(), "f", strings.Repeat("123456,\"Ann\",2.5\r\n", rows))
	read, batch := format[order](t, byPosition), make([]order, 512)
	allocations := testing.AllocsPerRun(1, func() {
		if err := formattest.Scan(t, path, formattest.Whole, text.Options{}, read, batch, func([]order) error { return nil }); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > rows/100 {
		t.Errorf("%v allocations for %d rows", allocations, rows)
	}
}

// FuzzRead also sets the two parsers against each other: the end of a file and a tiny limit
// on a record both move rows from the fast one to the full grammar.
func FuzzRead(f *testing.F) {
	f.Add("1,\"a\nb\",2\r\n-3,\"\"\"\",\n4,c\"d,5\n12345678901,é,\"\"\n", uint8(3), true)
	f.Add("1,\"a\"b,2\n\n,,\n\"", uint8(1), true)
	f.Add("1,\"a,2\n3,b\r,4\r\n", uint8(5), false)
	type record struct {
		N    int64
		Text string
		Last *string
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string, size uint8, quoted bool) {
		path := formattest.Write(t, dir, "f", content)
		read := func(size int64, limit int) (records []record, aside []int64, err error) {
			options := text.Options{MaxRecord: limit, SetAside: func(offset int64, _ string, _ error) error {
				aside = append(aside, offset)
				return nil
			}}
			records, err = formattest.Read(t, path, size, options, format[record](t, csv.Dialect{Separator: ',', Quoted: quoted}))
			return records, aside, err
		}
		want, wantAside, wantErr := read(formattest.Whole, 0)
		for _, limit := range []int{0, 8, 24} {
			got, aside, err := read(int64(size)+1, limit)
			if err != nil && strings.Contains(err.Error(), "MaxRecordSize") {
				continue
			}
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && (!reflect.DeepEqual(got, want) || !slices.Equal(aside, wantAside)) {
				t.Fatalf("limit %d, in pieces: %v, %v, %v; whole: %v, %v, %v", limit, got, aside, err, want, wantAside, wantErr)
			}
		}
	})
}

func rows(row func(i int, r *rand.Rand) string) string {
	r := rand.New(rand.NewPCG(1, 1))
	var content strings.Builder
	for i := range 2_000_000 {
		content.WriteString(row(i, r) + "\n")
	}
	return content.String()
}

func BenchmarkRead(b *testing.B) {
	b.Run("integers", func(b *testing.B) {
		content := rows(func(i int, r *rand.Rand) string { return fmt.Sprint(i*10, ",", r.IntN(1e6), ",", r.IntN(1e5)) })
		formattest.Benchmark(b, content, format[[3]int64](b, byPosition))
	})
	b.Run("mixed", func(b *testing.B) {
		content := rows(func(i int, r *rand.Rand) string {
			return fmt.Sprint(i, ",customer ", r.IntN(1e6), ",", strconv.FormatFloat(math.Round(r.Float64()*1e5)/100, 'f', -1, 64))
		})
		formattest.Benchmark(b, content, format[order](b, byPosition))
	})
	b.Run("all quoted", func(b *testing.B) {
		content := rows(func(i int, r *rand.Rand) string {
			return fmt.Sprintf(`"%d","customer, %d","%d.5"`, i, r.IntN(1e6), r.IntN(1e3))
		})
		formattest.Benchmark(b, content, format[order](b, byPosition))
	})
}

package csv_test

import (
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/formats/csv"
	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
)

func tryEncode[T any](d csv.Dialect, records []T) (string, error) {
	encoder, err := csv.NewEncoder[T](d)
	if err != nil {
		return "", err
	}
	content, err := encoder.Append([]byte(encoder.Header()), records)
	return string(content), err
}

func encode[T any](t *testing.T, d csv.Dialect, records []T) string {
	content, err := tryEncode(d, records)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

type pair[K, V any] struct {
	Key   K
	Value V
}

func TestEveryKindOfFieldComesBack(t *testing.T) {
	type level uint8
	type embedded struct{ Inner string }
	type record struct {
		embedded
		Nested  pair[int16, [2]bool]
		Level   level
		Small   float32
		Large   float64
		Raw     []byte
		Text    *string
		Number  *int
		At      time.Time
		Day     time.Time `layout:"02/01/2006"`
		Took    time.Duration
		Address netip.Addr
		Huge    big.Int
		Skipped chan int `csv:"-"`
	}
	var want []record
	for i := range 20 { // more than a batch, so that records must not share memory
		r := record{
			embedded: embedded{" a,\"b\"\r\n"}, Nested: pair[int16, [2]bool]{-3, [2]bool{true, false}}, Level: 255,
			Small: 0.1, Large: math.Pow(-1e15, float64(i-5)), Raw: []byte("\xff,"), At: time.Unix(1e9, 1).UTC(),
			Day: time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC), Took: 90 * time.Second, Huge: *big.NewInt(int64(i + 1)),
		}
		if i%2 == 0 {
			r.Text, r.Number, r.Address = new(""), new(i), netip.MustParseAddr("::1")
		}
		want = append(want, r)
	}
	for _, d := range []csv.Dialect{withHeader, byPosition} {
		if got, err := parse[record](t, d, encode(t, d, want), 500); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func TestEmptyRecordsComeBack(t *testing.T) {
	want := []*string{nil, new(""), nil}
	if got, err := parse[*string](t, withHeader, encode(t, withHeader, want), 2); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTSVHoldsFieldsAsTheyAre(t *testing.T) {
	records := []pair[string, pair[int, float64]]{{`say "a,b"`, pair[int, float64]{-1, 1e6}}, {Key: "a\rb"}}
	if got, want := encode(t, tabs, records), "say \"a,b\"\t-1\t1000000\na\rb\t0\t0\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, bad := range []string{"a\tb", "a\nb", "a\r"} {
		_, err := tryEncode(tabs, []pair[int, string]{{1, "fine"}, {2, bad}})
		formattest.WantError(t, err, "Value is "+strconv.Quote(bad), "SaveCSV")
	}
}

func TestTypesThatDoNotFitAreRefusedByField(t *testing.T) {
	_, err := csv.NewEncoder[pair[int, []string]](tabs)
	formattest.WantError(t, err, "Value has type []string")
	_, err = csv.NewReader[pair[int, struct{ secret int }]](tabs)
	formattest.WantError(t, err, "Value.secret is unexported")
	_, err = csv.NewReader[int](csv.Dialect{Separator: '"'})
	formattest.WantError(t, err, "cannot be a separator")
}

func BenchmarkWrite(b *testing.B) {
	records := make([]pair[string, int], 256)
	for i := range records {
		records[i] = pair[string, int]{"word" + strconv.Itoa(i*i), i * i * i}
	}
	for name, d := range map[string]csv.Dialect{"tsv": tabs, "csv": byPosition} {
		b.Run(name, func(b *testing.B) {
			encoder, _ := csv.NewEncoder[pair[string, int]](d)
			var buffer []byte
			for b.Loop() {
				buffer, _ = encoder.Append(buffer[:0], records)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(records)), "ns/record")
		})
	}
}

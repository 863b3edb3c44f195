package codec

import (
	"cmp"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type base struct{ Small int8 }

type everything struct {
	base
	Bool    bool
	Int     int
	Int16   int16
	Int32   int32
	Uint32  uint32
	Uint64  uint64
	Float32 float32
	Float64 float64
	Text    string
	Bytes   []byte
	Digest  [3]byte
	Words   [2]string
	Rows    [][]string
	Maybe   *int
	Table   map[string][]int16
	Empties []struct{}
}

type tree struct {
	Name     string
	Children []*tree
}

func roundTrip[T any](t interface{ Fatal(...any) }, v T) T {
	data, err := Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	back, err := Unmarshal[T](data)
	if err != nil {
		t.Fatal(err)
	}
	return back
}

func TestValuesSurvive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Make[everything](), 0, 4).Draw(t, "values")
		for i := range values {
			values[i].Small = rapid.Int8().Draw(t, "embedded")
		}
		back := roundTrip(t, values)
		if !reflect.DeepEqual(back, values) {
			t.Fatalf("got %+v", back)
		}
		first, _ := Marshal(values)
		if again, _ := Marshal(back); string(again) != string(first) {
			t.Fatal("equal values gave other bytes")
		}
	})
}

func TestSpecialValuesSurvive(t *testing.T) {
	type special struct {
		Nil, Empty []int
		NilMap     map[int]int
		Tree       tree
		Complex    complex128
		Address    netip.Addr
		Big        *big.Int
	}
	want := special{
		Empty: []int{}, Tree: tree{"a", []*tree{nil, {Name: "b"}}}, Complex: 1 + 2i,
		Address: netip.MustParseAddr("::1"), Big: new(big.Int).Lsh(big.NewInt(-3), 200),
	}
	got := roundTrip(t, want)
	runtime.GC()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if zero := roundTrip(t, math.Copysign(0, -1)); !math.Signbit(zero) {
		t.Error("negative zero lost its sign")
	}
}

func TestTimesKeepTheirZone(t *testing.T) {
	// The methods that time.Time lends must not be used for the whole struct.
	type stamped struct {
		time.Time
		Note string
	}
	zones := []*time.Location{time.UTC, time.Local, time.FixedZone("", 3601), time.FixedZone("CET", -7200)}
	if berlin, err := time.LoadLocation("Europe/Berlin"); err == nil {
		zones = append(zones, berlin)
	}
	for _, zone := range zones {
		want := stamped{time.Date(2024, 7, 1, 2, 3, 4, 5, zone), "kept"}
		got := roundTrip(t, want)
		if got.Note != want.Note || got.String() != want.String() || got.AddDate(0, 6, 0).String() != want.AddDate(0, 6, 0).String() {
			t.Errorf("got %v %q, want %v", got, got.Note, want)
		}
	}
	if got := roundTrip(t, time.Time{}); got != (time.Time{}) {
		t.Errorf("the zero time became %#v", got)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestUnfaithfulTypesAreRefusedByField(t *testing.T) {
	type secret struct{ pin int }
	type account struct{ Cards []secret }
	type worker struct{ Inbox map[string]chan int }
	type event struct{ Payload any }
	type callback struct{ Done func() }
	type reference struct{ Owner *int }
	_ = secret{}.pin
	for want, err := range map[string]error{
		"codec.account: field Cards.pin is unexported": errorOf(For[account]()),
		"field Inbox is a channel":                     errorOf(For[worker]()),
		"field Payload is an interface":                errorOf(For[event]()),
		"field Done is a function":                     errorOf(For[callback]()),
		"uintptr: it is a memory address":              errorOf(For[uintptr]()),
		"field Owner is a pointer":                     errorOf(KeyFor[reference]()),
		"field pin is unexported":                      errorOf(KeyFor[secret]()),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCyclicValueIsAnError(t *testing.T) {
	loop := new(tree)
	loop.Children = []*tree{loop}
	if _, err := Marshal(loop); err == nil || !strings.Contains(err.Error(), "refers to itself") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedDataIsAnError(t *testing.T) {
	data, _ := Marshal(everything{Text: "text", Rows: [][]string{{"a"}}, Table: map[string][]int16{"k": {1}}})
	for n := range data {
		if _, err := Unmarshal[everything](data[:n]); err == nil {
			t.Errorf("%d of %d bytes decoded", n, len(data))
		}
	}
	if _, err := Unmarshal[[]string]([]byte("\xff\xff\xff\xff\xff\x7f")); err == nil {
		t.Error("a huge length decoded")
	}
}

func TestRecordsCostNoAllocation(t *testing.T) {
	type record struct {
		Name  string
		When  time.Time
		Links []int64
	}
	c, _ := For[record]()
	records := make([]record, 1000)
	for i := range records {
		records[i] = record{"name", time.Unix(int64(i), 0), []int64{1, 2, 3}}
	}
	decoder := c.NewDecoder()
	if n := testing.AllocsPerRun(10, func() { _, _ = decoder.Detach(records) }); n > 10 {
		t.Errorf("%v allocations for %d records", n, len(records))
	}
}

func TestDecodedSlicesDoNotOverlap(t *testing.T) {
	rows := roundTrip(t, [][]int{{1}, {2}, {3}, {4}, {5}, {6}})
	for i := range rows {
		rows[i] = append(rows[i], 0)
	}
	for i, row := range rows {
		if row[0] != i+1 {
			t.Fatalf("appending changed a neighbour: %v", rows)
		}
	}
}

func TestFootprintFollowsPointers(t *testing.T) {
	type record struct{ Blobs map[int][]string }
	batch := []record{{map[int][]string{1: {strings.Repeat("x", 1<<20)}}}}
	if got := Footprint(batch); got < 1<<20 || got > 1<<21 {
		t.Errorf("got %d", got)
	}
	loop := new(tree)
	loop.Children = []*tree{loop, loop}
	if Footprint([]*tree{loop}) <= 0 {
		t.Error("a cyclic value has no size")
	}
}

type compound struct {
	First  string
	Down   string `bobbin:"desc"`
	Small  int8
	Float  float32
	Number int `bobbin:"desc"`
	Count  uint16
	Last   string
}

func encodeKey[K comparable](key K) string {
	c, _ := KeyFor[K]()
	return EncodeKeys(c.NewEncoder(), []K{key})[0]
}

func TestKeyBytesOrderAsKeysDo(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0xfe, 0xff}), 0, 2), String)
	keys := rapid.Custom(func(t *rapid.T) compound {
		return compound{
			text.Draw(t, ""), text.Draw(t, ""), rapid.Int8().Draw(t, ""), rapid.Float32().Draw(t, ""),
			rapid.Int().Draw(t, ""), rapid.Uint16().Draw(t, ""), text.Draw(t, ""),
		}
	})
	c, _ := KeyFor[compound]()
	rapid.Check(t, func(t *rapid.T) {
		a, b := keys.Draw(t, "a"), keys.Draw(t, "b")
		for field := range rapid.IntRange(0, 7).Draw(t, "shared fields") {
			reflect.ValueOf(&b).Elem().Field(field).Set(reflect.ValueOf(a).Field(field))
		}
		want := cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.Down, a.Down), cmp.Compare(a.Small, b.Small),
			cmp.Compare(a.Float, b.Float), cmp.Compare(b.Number, a.Number), cmp.Compare(a.Count, b.Count), cmp.Compare(a.Last, b.Last))
		if got := strings.Compare(encodeKey(a), encodeKey(b)); got != want {
			t.Fatalf("the bytes compare as %d, the keys as %d", got, want)
		}
		var back compound
		if c.Decode(encodeKey(a), &back); back != a {
			t.Fatalf("decoded %+v", back)
		}
	})
}

func TestEqualKeysHaveEqualBytes(t *testing.T) {
	instant := time.Unix(-5, 7)
	for name, pair := range map[string][2]string{
		"zeros":    {encodeKey(0.0), encodeKey(math.Copysign(0, -1))},
		"NaNs":     {encodeKey(math.NaN()), encodeKey(math.Float64frombits(0xfff8000000000123))},
		"instants": {encodeKey(instant.UTC()), encodeKey(instant.In(time.FixedZone("", 60)))},
		// Fixed bytes, because another process may be on another architecture.
		"int":        {encodeKey(-2), "\x7f\xff\xff\xff\xff\xff\xff\xfe"},
		"int, later": {encodeKey([2]int{-2, 0})[:8], encodeKey(-2)},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s: %q and %q", name, pair[0], pair[1])
		}
	}
	if encodeKey(math.NaN()) >= encodeKey(math.Inf(-1)) {
		t.Error("NaN does not sort first")
	}
}

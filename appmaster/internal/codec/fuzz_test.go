package codec

import (
	"testing"
	"time"
)

type fuzzed struct {
	Number int32
	Text   string
	Lists  [][]uint16
	Table  map[string]*fuzzed
	When   time.Time
	Pair   [2]float64
}

func FuzzUnmarshal(f *testing.F) {
	data, _ := Marshal(fuzzed{1, "a", [][]uint16{{2}, nil}, map[string]*fuzzed{"b": {}, "c": nil}, time.Unix(3, 4).UTC(), [2]float64{5, 6}})
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if value, err := Unmarshal[fuzzed](data); err == nil {
			if again := roundTrip(t, value); again.Text != value.Text || len(again.Table) != len(value.Table) || !again.When.Equal(value.When) {
				t.Errorf("%+v came back as %+v", value, again)
			}
		}
	})
}

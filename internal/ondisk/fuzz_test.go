package ondisk

import (
	"slices"
	"testing"
)

func FuzzDecode(f *testing.F) {
	sound, _ := Encode(1, []string{"a"})
	f.Add(sound)
	f.Add([]byte(`{"version":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if value, err := Decode[[]string]("it", 1, data); err == nil {
			encoded, _ := Encode(1, value)
			if again, err := Decode[[]string]("it", 1, encoded); err != nil || !slices.Equal(again, value) {
				t.Errorf("%q came back as %q, %v", value, again, err)
			}
		}
	})
}

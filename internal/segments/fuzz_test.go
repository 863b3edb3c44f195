package segments

import (
	"testing"
)

func FuzzParseIsTheInverseOfName(f *testing.F) {
	for _, name := range []string{"stdout.0", "stderr.4096", "stdout.-1", "stdout.+07", "journal"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if stream, offset, ok := Parse(name); ok && (offset < 0 || Name(stream, offset) != name) {
			t.Errorf("%q is taken for %s at %d", name, stream, offset)
		}
	})
}

package units

import "testing"

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"512m", "1.5GiB", "8388608t", "1e3k", "NaNg", "-1b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var size, again Size
		if size.Set(text) == nil && (size < 0 || again.Set(size.String()) != nil || again != size) {
			t.Errorf("%q is %d, which is written %q and read as %d", text, size, size.String(), again)
		}
	})
}

package units

import (
	"testing"

	"pgregory.net/rapid"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "100b": 100, "512m": 512 * MiB, "2g": 2 * GiB, "2GiB": 2 * GiB, "2GB": 2 * GiB, "2Gi": 2 * GiB, "1.5 g": 1536 * MiB,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "512", "-1g", "g", "1x", "1e3m", "1,5g", "9000000p"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %d, want an error", text, got)
		}
	}
}

func TestFormatSize(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0 B", 1023: "1023 B", 512 * MiB: "512 MiB", 1536 * MiB: "1.5 GiB", -KiB: "-1 KiB"} {
		if got := FormatSize(bytes); got != want {
			t.Errorf("FormatSize(%d) = %q, want %q", bytes, got, want)
		}
	}
}

func TestASizeReadsBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := Size(rapid.Int64Range(0, 1<<20).Draw(t, "count") << rapid.IntRange(0, 32).Draw(t, "shift"))
		var back Size
		if err := back.Set(size.String()); err != nil || back != size {
			t.Fatalf("%d printed as %s and came back as %d, %v", size, size, back, err)
		}
	})
}

package tasklog

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestATasksBytesAreFoundAmongOthers(t *testing.T) {
	labels := []string{Label("", 1), Label("", 11), Label("a", 1)}
	rapid.Check(t, func(t *rapid.T) {
		log, want := []byte("the end of a line that was cut\n"), []byte{}
		for _, output := range rapid.SliceOf(rapid.StringMatching(`(1\| |1\+ |\n|\x00|a| ){0,5}`)).Draw(t, "output") {
			label := rapid.SampledFrom(labels).Draw(t, "label")
			if log = AppendRemark(Append(log, label, []byte(output)), label, output); label == "1" {
				want = append(want, output...)
			}
		}
		var got bytes.Buffer
		finder := &Finder{Wanted: func(label []byte) bool { return string(label) == "1" }, Output: &got, Remarks: io.Discard}
		for piece := range slices.Chunk(log, rapid.IntRange(1, 40).Draw(t, "size")) {
			_, _ = finder.Write(piece)
		}
		if !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("%q, want %q", got.Bytes(), want)
		}
	})
}

package split

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFilesThatAreReadAheadOpenAsOthersDo(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var listed []Piece
	for i := range 100 {
		content := strings.Repeat(fmt.Sprint(i%10), random.IntN(3)*random.IntN(smallFile))
		piece := Piece{Path: filepath.Join(dir, fmt.Sprint(i)), FileSize: int64(len(content)), End: int64(len(content))}
		switch i % 10 {
		case 3: // It is gone.
		case 7:
			content += "grown"
			fallthrough
		default:
			if err := os.WriteFile(piece.Path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		listed = append(listed, piece)
	}
	read := func(p Piece) string {
		file, err := p.Open(t.Context())
		if err != nil {
			return err.Error()
		}
		defer file.Close()
		_, _ = file.Seek(0, io.SeekStart)
		content, err := io.ReadAll(file)
		return fmt.Sprint(string(content), err)
	}
	pieces, stop := ReadAhead(t.Context(), listed)
	defer stop()
	for i := 0; i < len(pieces); i += random.IntN(3) { // Some twice, and some never.
		if got, want := read(pieces[i]), read(listed[i]); got != want {
			t.Fatalf("file %d gives %.80q, want %.80q", i, got, want)
		}
	}
}

func TestSkimmingTakesAnEvenShareOfFilesOfAnySize(t *testing.T) {
	for _, size := range []int64{1000, 100_000, 3 << 20, 200 << 20} {
		var pieces []Piece
		for range 200 << 20 / size {
			pieces = append(pieces, Piece{Start: 7, End: 7 + size})
		}
		var taken int64
		for _, stretch := range Skim(pieces) {
			if taken += stretch.End - stretch.Start; stretch.Start < 7 || stretch.End > 7+size {
				t.Fatalf("%+v is outside its piece", stretch)
			}
		}
		if want := int64(200 * skimWindow); taken > want || taken < want*98/100 {
			t.Errorf("of files of %d bytes it takes %d, want about %d", size, taken, want)
		}
	}
}

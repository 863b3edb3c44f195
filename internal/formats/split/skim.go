package split

import "github.com/bobbin-cluster/bobbin/internal/units"

const (
	skimPeriod = 1 * units.MiB
	skimWindow = 56 * units.KiB // With the end of its last line, that is one read.
)

// Skim returns evenly spaced stretches of the pieces, which hold about a twentieth of their bytes.
func Skim(pieces []Piece) (stretches []Piece) {
	var passed int64
	for _, piece := range pieces {
		for start := piece.Start - passed%skimPeriod; start < piece.End; start += skimPeriod {
			stretch := piece
			if stretch.Start, stretch.End = max(start, piece.Start), min(start+skimWindow, piece.End); stretch.Start < stretch.End {
				stretches = append(stretches, stretch)
			}
		}
		passed += piece.End - piece.Start
	}
	return stretches
}

package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A ratio is how many times better Bobbin's figure is than a peer's. A rate is better
// high; a time or a size is better low. Without a target it is only a mark to see by.
type ratio struct {
	ours, theirs string
	target       float64
}

// text gives the median, and the range if there is one.
func (f *figure) text() string {
	text := rounded(median(f.values)) + " " + f.unit
	if least, most := slices.Min(f.values), slices.Max(f.values); least != most {
		text += fmt.Sprintf(" (%s to %s)", rounded(least), rounded(most))
	}
	return text
}

// timesBetter compares the medians, and the runs that are the least and the most in Bobbin's favour.
func timesBetter(ours, theirs *figure) (usual, worst, best float64) {
	high, low := theirs.values, ours.values
	if strings.HasSuffix(ours.unit, "/s") {
		high, low = low, high
	}
	return median(high) / median(low), slices.Min(high) / slices.Max(low), slices.Max(high) / slices.Min(low)
}

// printRatios writes a Markdown table of the rows' ratios.
func printRatios(out io.Writer, names []string, all results) {
	fmt.Fprint(out, "\n| Figure | Bobbin | Peer's figure | Peer | Times better | Target |\n|---|---|---|---|---|---|\n")
	for _, name := range names {
		for _, r := range rows[name].ratios {
			ours, theirs := all["bobbin."+r.ours], all[r.theirs]
			if ours == nil {
				fmt.Fprintf(out, "| %s | missing | %s | | | |\n", r.ours, r.theirs)
				continue
			}
			peer, times, target := "missing", "", ""
			if r.target > 0 {
				target = fmt.Sprint(r.target)
			}
			if theirs != nil {
				better, worst, best := timesBetter(ours, theirs)
				if peer, times = theirs.text(), fmt.Sprintf("%.3g", better); worst != best {
					times += fmt.Sprintf(" (%.3g to %.3g)", worst, best)
				}
				if better < r.target {
					target += ", missed"
				}
			}
			fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s |\n", r.ours, ours.text(), r.theirs, peer, times, target)
		}
	}
}

package csv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/formats/names"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

const (
	// A header may stand below a title, but within this many rows and bytes.
	headerRows  = 100
	headerBytes = 1 << 20

	usualSeparators = ",;\t|"
)

// layout is how one file's cells map to a record type.
type layout struct {
	Dialect
	// cells has an entry for each cell of a row.
	cells []column
	// floor is the offset of the first record.
	floor int64
	// spaced says that a space follows each separator, as the header shows.
	spaced bool
}

// header is a row that might be the header.
type header struct {
	separator byte
	names     []string
	missing   []string
	end       int
}

// readLayout finds the first row that names every column, under any usual separator. It
// returns nil for a file with no rows.
func readLayout(f *text.File, d Dialect, columns []column) (*layout, error) {
	if !d.Header {
		return &layout{Dialect: d, cells: columns, floor: f.First}, nil
	}
	columns = slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.kind == kindIgnored })
	w, err := f.Window(f.First)
	if err != nil {
		return nil, err
	}
	var best *header
	for best == nil || len(best.missing) > 0 && len(w.Text) < min(headerBytes, f.MaxRecord) {
		if w.Last {
			break
		}
		if err := w.Extend(); err != nil {
			return nil, err
		}
		best = likeliestHeader(w, d, columns)
	}
	if best == nil {
		if strings.Trim(w.Text, " \r\n"+usualSeparators) == "" {
			return nil, nil
		}
		return nil, f.Invalid(fmt.Errorf("there is no header in the first %d rows", headerRows))
	}
	if len(best.missing) > 0 {
		return nil, f.Invalid(fmt.Errorf("no column is named %s: the header has %.60q; %s",
			strings.Join(best.missing, " or "), best.names[:min(len(best.names), 20)], advice(w, best, columns)))
	}
	d.Separator = best.separator
	cells, err := match(best.names, columns)
	if err != nil {
		return nil, f.Invalid(err)
	}
	spaced := d.Quoted && len(best.names) > 1 && !slices.ContainsFunc(best.names[1:], func(name string) bool { return !strings.HasPrefix(name, " ") })
	return &layout{d, cells, f.First + int64(best.end), spaced}, nil
}

func advice(w *text.Window, best *header, columns []column) string {
	usual := likeliestHeader(w, Dialect{Separator: ',', Quoted: true, Detect: true}, columns)
	switch {
	case usual != nil && len(usual.missing) == 0:
		return "it has quotes or another separator, so read it with ReadCSV and no Separator"
	case len(best.missing) == len(columns):
		return "if the file has no header, read it with NoHeader()"
	}
	return "tag the field as in `csv:\"name\"`"
}

func likeliestHeader(w *text.Window, d Dialect, columns []column) *header {
	separators := string(d.Separator)
	if d.Detect {
		separators += strings.ReplaceAll(usualSeparators, separators, "")
	}
	var best *header
	var r row
	for _, d.Separator = range []byte(separators) {
		for n, at := 0, 0; n < headerRows && at < len(w.Text); n++ {
			if best != nil && len(best.missing) == 0 && at >= best.end {
				break
			}
			if r.scan(w.Text[at:], w.Last, d, false); r.size == 0 {
				break
			}
			if at += r.size; blank(r.cells) {
				continue
			}
			h := newHeader(r.cells, columns)
			h.separator, h.end = d.Separator, at
			if best == nil || len(h.missing) < len(best.missing) || len(h.missing) == 0 && h.end < best.end {
				best = h
			}
		}
	}
	return best
}

func newHeader(cells []cell, columns []column) *header {
	h := &header{}
	present := make(map[string]bool, len(cells))
	for _, c := range cells {
		h.names = append(h.names, c.text)
		present[names.Fold(c.text)] = true
	}
	for _, c := range columns {
		if !present[names.Fold(c.name)] {
			h.missing = append(h.missing, c.name)
		}
	}
	return h
}

func match(titles []string, columns []column) ([]column, error) {
	cells := slices.Repeat([]column{ignored}, len(titles))
	for _, c := range columns {
		i, err := names.Pick(titles, c.name)
		if err != nil {
			return nil, err
		}
		if cells[i].kind != kindIgnored {
			return nil, fmt.Errorf("fields %s and %s both ask for the column %q", cells[i].name, c.name, titles[i])
		}
		cells[i] = c
	}
	return cells, nil
}

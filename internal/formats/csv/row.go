package csv

import (
	"errors"
	"strings"
)

var (
	errAfterQuote = errors.New("text follows a closing quote; a quote inside quotes is written twice")
	errUnclosed   = errors.New("a quote is never closed")
)

type cell struct {
	text   string
	quoted bool
}

// row is one record, cut into cells by the full grammar.
//
// A quote opens a cell only as its first character, and elsewhere is text. Inside quotes,
// two quotes are one, and a lone one closes.
type row struct {
	cells []cell
	// size counts the record's bytes with its line end. It is 0 if the text ends too soon.
	size  int
	fault error
}

// maxCells bounds the memory that a row of nothing but separators can take.
const maxCells = 1 << 16

var errTooWide = errors.New("the row has more than 65536 fields")

// scan cuts the first record from text. Last says that the file ends with text, and inQuotes
// that text begins in the middle of a quoted cell.
func (r *row) scan(text string, last bool, d Dialect, inQuotes bool) {
	r.cells, r.size, r.fault = r.cells[:0], 0, nil
	for at := 0; ; at++ {
		var c cell
		if !inQuotes && d.Quoted && at < len(text) && text[at] == '"' {
			inQuotes = true
			at++
		}
		if inQuotes {
			length := quotedLength(text[at:])
			if length < 0 {
				if last {
					r.size, r.fault = len(text), errUnclosed
				}
				return
			}
			c = cell{strings.ReplaceAll(text[at:at+length], `""`, `"`), true}
			at, inQuotes = at+length+1, false
		}

		start := at
		for at < len(text) && text[at] != d.Separator && text[at] != '\n' {
			at++
		}
		if at == len(text) && !last {
			return
		}
		plain, ends := text[start:at], at == len(text) || text[at] == '\n'
		if ends {
			plain = strings.TrimSuffix(plain, "\r")
		}
		if !c.quoted {
			c.text = plain
		} else if strings.Trim(plain, " ") != "" {
			r.fault = errAfterQuote
		}
		if len(r.cells) < maxCells {
			r.cells = append(r.cells, c)
		} else {
			r.fault = errTooWide
		}
		if ends {
			r.size = min(at+1, len(text))
			return
		}
	}
}

// quotedLength finds the quote that closes a cell, or returns -1.
func quotedLength(text string) int {
	for at := 0; ; at += 2 {
		i := strings.IndexByte(text[at:], '"')
		if i < 0 {
			return -1
		}
		if at += i; at+1 == len(text) || text[at+1] != '"' {
			return at
		}
	}
}

func blank(cells []cell) bool {
	for _, c := range cells {
		if strings.TrimSpace(c.text) != "" {
			return false
		}
	}
	return true
}

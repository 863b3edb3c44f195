package csv

import (
	"bytes"
	"fmt"
	"reflect"
	"strconv"
	"unsafe"
)

// Encoder writes records of type T as rows. It may be used by many tasks at once.
type Encoder[T any] struct {
	dialect Dialect
	columns []column
	// special marks the bytes that a cell may hold only inside quotes.
	special [256]bool
}

// NewEncoder fails if T does not fit in a row.
func NewEncoder[T any](d Dialect) (*Encoder[T], error) {
	columns, err := columnsOf(reflect.TypeFor[T]())
	if err == nil {
		err = d.Check()
	}
	e := &Encoder[T]{dialect: d, columns: columns}
	e.special[d.Separator], e.special['"'], e.special['\r'], e.special['\n'] = true, true, true, true
	return e, err
}

// Header returns the line that begins each file, if any does.
func (e *Encoder[T]) Header() string {
	if !e.dialect.Header || len(e.columns) == 0 {
		return ""
	}
	var line []byte
	for _, c := range e.columns {
		start := len(line)
		if line = append(line, c.name...); e.dialect.Quoted {
			line = e.quote(line, start)
		}
		line = append(line, e.dialect.Separator)
	}
	return string(line[:len(line)-1]) + "\n"
}

// Append appends a row for each record.
func (e *Encoder[T]) Append(buffer []byte, records []T) (_ []byte, err error) {
	first, separator, quoted := len(buffer), e.dialect.Separator, e.dialect.Quoted
	for i := range records {
		record := unsafe.Pointer(&records[i])
		for j := range e.columns {
			c := &e.columns[j]
			place, start := unsafe.Add(record, c.offset), len(buffer)
			switch c.kind {
			case kindInt64:
				buffer = append(strconv.AppendInt(buffer, *(*int64)(place), 10), separator)
				continue
			case kindString:
				buffer = append(buffer, *(*string)(place)...)
			default:
				if buffer, err = c.format(buffer, place); err != nil {
					return nil, fmt.Errorf("%s: %w", c.name, err)
				}
			}
			if quoted && (!c.nullable || *(*unsafe.Pointer)(place) != nil) {
				buffer = e.quote(buffer, start)
			}
			buffer = append(buffer, separator)
		}
		buffer[len(buffer)-1] = '\n'
	}
	if quoted || e.intact(buffer[first:], len(records)) {
		return buffer, nil
	}
	return buffer, e.findBreak(records)
}

// quote puts the cell at the end of buffer in quotes if it needs them. An empty one does,
// to differ from nil.
func (e *Encoder[T]) quote(buffer []byte, start int) []byte {
	needed := start == len(buffer)
	for _, c := range buffer[start:] {
		if e.special[c] {
			needed = true
			break
		}
	}
	if !needed {
		return buffer
	}
	// The quoted form is built after the cell, then moved over it.
	end := len(buffer)
	buffer = append(buffer, '"')
	for _, c := range buffer[start:end] {
		if buffer = append(buffer, c); c == '"' {
			buffer = append(buffer, c)
		}
	}
	return append(append(buffer[:start], buffer[end:]...), '"')
}

// intact checks many unquoted rows at once, which is far cheaper than checking each cell.
func (e *Encoder[T]) intact(rows []byte, n int) bool {
	return bytes.Count(rows, []byte{'\n'}) == n &&
		bytes.Count(rows, []byte{e.dialect.Separator}) == n*(len(e.columns)-1) &&
		bytes.IndexByte(rows, '\r') < 0
}

// findBreak names a cell that would not be read back as it is, if there is one.
func (e *Encoder[T]) findBreak(records []T) error {
	var cell []byte
	for i := range records {
		for j, c := range e.columns {
			cell, _ = c.format(cell[:0], unsafe.Add(unsafe.Pointer(&records[i]), c.offset))
			endsLine := j == len(e.columns)-1 && bytes.HasSuffix(cell, []byte{'\r'})
			if endsLine || bytes.IndexByte(cell, '\n') >= 0 || bytes.IndexByte(cell, e.dialect.Separator) >= 0 {
				return fmt.Errorf("%s is %.60q, but TSV cannot hold its separator or a line end in a field: use SaveCSV, which quotes them", c.name, cell)
			}
		}
	}
	return nil
}

package csv

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

// Reader parses files into records of type T. It may be used by many tasks at once.
type Reader[T any] struct {
	dialect Dialect
	columns []column
}

// NewReader fails if T does not fit in a row.
func NewReader[T any](d Dialect) (*Reader[T], error) {
	columns, err := columnsOf(reflect.TypeFor[T]())
	if err == nil {
		err = d.Check()
	}
	return &Reader[T]{d, columns}, err
}

// Read emits the records of a piece, reusing batch.
func (r *Reader[T]) Read(f *text.File, batch []T, emit func([]T) error) error {
	l, err := readLayout(f, r.dialect, r.columns)
	if l == nil {
		return err
	}
	w, err := firstRecord(f, l.floor, l.Dialect)
	if err != nil {
		return err
	}
	steps, size := l.steps(), unsafe.Sizeof(batch[0])
	var next row
	n := 0
	for err == nil && !w.Done() {
		if !l.spaced {
			rows, used := parsePlain(steps, l.Dialect, w.Text, w.Owned(), unsafe.Pointer(&batch[n]), size, len(batch)-n)
			w.Drop(used)
			n += rows
		}
		if n < len(batch) && !w.Done() {
			var ok bool
			if ok, err = l.parseNext(f, w, &next, unsafe.Pointer(&batch[n])); ok {
				n++
			}
		}
		if n == len(batch) {
			n, err = 0, emit(batch)
		}
	}
	if err != nil || n == 0 {
		return err
	}
	return emit(batch[:n])
}

// parseNext deals with whatever begins the window, and reports whether that was a record.
func (l *layout) parseNext(f *text.File, w *text.Window, r *row, record unsafe.Pointer) (bool, error) {
	if r.scan(w.Text, w.Last, l.Dialect, false); r.size == 0 {
		if w.Full() && l.Quoted && strings.Contains(w.Text, "\n") {
			return false, f.InvalidAt(w.Offset, fmt.Errorf("%w, or %w", errUnclosed, w.TooLong()))
		}
		return false, w.Extend()
	}
	offset, raw := w.Offset, w.Text[:r.size]
	w.Drop(r.size)
	fault := r.fault
	if errors.Is(fault, errUnclosed) {
		// Setting it aside would take every later record along.
		return false, f.InvalidAt(offset, fault)
	}
	if fault == nil {
		if fault = l.parse(r.cells, record); fault == nil {
			return true, nil
		}
		if blank(r.cells) {
			return false, nil
		}
	}
	return false, f.Malformed(offset, strings.TrimRight(raw, "\r\n"), fault)
}

func (l *layout) parse(cells []cell, record unsafe.Pointer) error {
	for i := 1; l.spaced && i < len(cells); i++ {
		if c := &cells[i]; !c.quoted {
			if c.text = strings.TrimPrefix(c.text, " "); strings.HasPrefix(c.text, `"`) {
				return errors.New("a space stands before an opening quote, which must follow its separator directly")
			}
		}
	}
	if len(cells) < len(l.cells) || !blank(cells[len(l.cells):]) {
		return l.wrongWidth(cells)
	}
	for i := range l.cells {
		c, cell := &l.cells[i], cells[i]
		place := unsafe.Add(record, c.offset)
		if c.nullable && cell.text == "" && !cell.quoted {
			*(*unsafe.Pointer)(place) = nil
		} else if err := c.parse(place, cell.text); err != nil {
			if cell.text == "" && !c.mayBeEmpty {
				return fmt.Errorf("%s is empty: make the field a pointer to allow that", c.name)
			}
			return fmt.Errorf("%s is %.60q: %w", c.name, cell.text, err)
		}
	}
	return nil
}

func (l *layout) wrongWidth(cells []cell) error {
	if l.Header {
		return fmt.Errorf("the header has %d fields, and this row has %d", len(l.cells), len(cells))
	}
	err := fmt.Errorf("the record type has %d fields, and this row has %d", len(l.cells), len(cells))
	other := func(c byte) bool { return strings.Count(cells[0].text, string(c)) == len(l.cells)-1 }
	if i := slices.IndexFunc([]byte(usualSeparators), other); len(cells) == 1 && i >= 0 {
		return fmt.Errorf("%w; read it with Separator(%q)", err, usualSeparators[i])
	}
	return err
}

package parquet

import (
	"fmt"
	"io"
	"reflect"
	"unsafe"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
)

// rowGroupBytes bounds the values in a row group, which is held in memory until it is whole.
const rowGroupBytes = 32 << 20

// Check fails if Parquet cannot hold a T.
func Check[T any]() error {
	_, err := recordOf(reflect.TypeFor[T]())
	return err
}

// ValueError is a value that Parquet cannot hold.
type ValueError struct{ error }

// Writer writes one file of records.
type Writer[T any] struct {
	file    *pq.GenericWriter[any]
	record  *shredder
	columns [][]pq.Value
	pending int
}

// shredder takes one field apart into the values of its columns.
type shredder struct {
	*field
	get   getter
	parts []*shredder
	// first and end bound the indexes of the field's columns.
	first, end int
}

func newShredder(f *field, first int) *shredder {
	s := &shredder{field: f, first: first, end: first}
	if f.shape == scalar {
		_, s.get = scalarOf(f)
		s.end++
	}
	for _, child := range f.children {
		part := newShredder(child, s.end)
		s.parts, s.end = append(s.parts, part), part.end
	}
	return s
}

// NewWriter starts a file, in the forms that the most readers know.
func NewWriter[T any](to io.Writer, codec compress.Codec) (*Writer[T], error) {
	record, err := recordOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	w := &Writer[T]{record: newShredder(record, 0)}
	w.columns = make([][]pq.Value, w.record.end)
	w.file = pq.NewGenericWriter[any](to, pq.NewSchema("record", nodeOf(record)), pq.Compression(codec),
		pq.DataPageVersion(1), pq.DefaultEncodingFor(pq.ByteArray, &pq.Plain))
	return w, nil
}

// Write adds records.
func (w *Writer[T]) Write(records []T) error {
	for i := range records {
		if err := w.shred(w.record, unsafe.Pointer(&records[i]), levels{}); err != nil {
			return ValueError{err}
		}
		if i == len(records)-1 || w.pending >= rowGroupBytes {
			if err := w.drain(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer[T]) drain() error {
	for i, column := range w.file.ColumnWriters() {
		if _, err := column.WriteRowValues(w.columns[i]); err != nil {
			return err
		}
		w.columns[i] = w.columns[i][:0]
	}
	if w.pending < rowGroupBytes {
		return nil
	}
	w.pending = 0
	return w.file.Flush()
}

// Close writes the footer.
func (w *Writer[T]) Close() error { return w.file.Close() }

// levels are Parquet's: the list at which a value repeats, and how much of its path exists.
type levels struct{ repeated, defined, depth int }

func (w *Writer[T]) shred(s *shredder, place unsafe.Pointer, at levels) error {
	switch s.shape {
	case scalar:
		v, err := s.get(place)
		if err != nil {
			return fmt.Errorf("%s: %w", s.path, err)
		}
		if w.pending += 8; v.Kind() >= pq.ByteArray {
			w.pending += len(v.ByteArray())
		}
		w.columns[s.first] = append(w.columns[s.first], v.Level(at.repeated, at.defined, s.first))
	case group:
		for _, member := range s.parts {
			if err := w.shred(member, unsafe.Add(place, member.offset), at); err != nil {
				return err
			}
		}
	case pointer:
		if target := *(*unsafe.Pointer)(place); target != nil {
			at.defined++
			return w.shred(s.parts[0], target, at)
		}
		w.absent(s, at)
	case list:
		return w.shredList(s, *(*sliceHeader)(place), at)
	case mapping:
		return w.shredList(s, entriesOf(s.field, place), at)
	}
	return nil
}

func (w *Writer[T]) shredList(s *shredder, items sliceHeader, at levels) error {
	if items.length == 0 {
		w.absent(s, at)
	}
	item := s.parts[0]
	at.defined++
	at.depth++
	for i := range items.length {
		if err := w.shred(item, unsafe.Add(items.data, uintptr(i)*item.typ.Size()), at); err != nil {
			return err
		}
		at.repeated = at.depth
	}
	return nil
}

func (w *Writer[T]) absent(s *shredder, at levels) {
	for column := s.first; column < s.end; column++ {
		w.columns[column] = append(w.columns[column], pq.NullValue().Level(at.repeated, at.defined, column))
		w.pending++
	}
}

func entriesOf(f *field, place unsafe.Pointer) sliceHeader {
	m := reflect.NewAt(f.typ, place).Elem()
	entries := reflect.MakeSlice(reflect.SliceOf(f.children[0].typ), m.Len(), m.Len())
	for i, next := 0, m.MapRange(); next.Next(); i++ {
		entries.Index(i).Field(0).SetIterKey(next)
		entries.Index(i).Field(1).SetIterValue(next)
	}
	return sliceHeader{data: entries.UnsafePointer(), length: m.Len()}
}

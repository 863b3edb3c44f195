package parquet

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"unsafe"

	pq "github.com/parquet-go/parquet-go"
)

// cursor reads one column of one row group into records.
type cursor struct {
	leaf
	pages  pq.Pages
	page   pq.Page
	source pq.ValueReader

	buffer [256]pq.Value
	values []pq.Value
	// indexes holds the position in each enclosing list, by repetition level.
	indexes []int
}

func newCursor(l leaf, chunk pq.ColumnChunk) *cursor {
	return &cursor{leaf: l, pages: chunk.Pages(), indexes: make([]int, len(l.moves)+1)}
}

func (c *cursor) close() {
	pq.Release(c.page)
	c.pages.Close()
}

// refill returns io.EOF after the last value.
func (c *cursor) refill() (err error) {
	for {
		if c.source != nil {
			n, err := c.source.ReadValues(c.buffer[:])
			if c.values = c.buffer[:n]; n > 0 {
				return nil
			} else if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
		}
		pq.Release(c.page)
		c.page, c.source = nil, nil
		if c.page, err = c.pages.ReadPage(); err != nil {
			return err
		}
		c.source = c.page.Values()
	}
}

// fill stores the column's values in n records of the given size. With an error it returns
// the index of the record at fault.
func (c *cursor) fill(records unsafe.Pointer, size uintptr, n int) (int, error) {
	row := -1
	for {
		if len(c.values) == 0 {
			if err := c.refill(); errors.Is(err, io.EOF) && row == n-1 {
				return n, nil
			} else if err != nil {
				return row + 1, fmt.Errorf("the column of %s is damaged: %w", c.path, err)
			}
		}
		for i := range c.values {
			v := &c.values[i]
			if v.RepetitionLevel() == 0 {
				if row++; row == n {
					c.values = c.values[i:]
					return n, nil
				}
			} else if row < 0 {
				return 0, c.damaged()
			}
			if err := c.store(unsafe.Add(records, uintptr(row)*size), v); err != nil {
				return row, err
			}
		}
		c.values = nil
	}
}

func (c *cursor) damaged() error {
	return fmt.Errorf("the column of %s is damaged: its levels are wrong", c.path)
}

// sliceHeader is the layout of every slice.
type sliceHeader struct {
	data             unsafe.Pointer
	length, capacity int
}

// store follows the moves as far as the value is defined, making what lies on the way.
func (c *cursor) store(place unsafe.Pointer, v *pq.Value) error {
	for i := range c.moves {
		m := &c.moves[i]
		if m.kind == intoField {
			place = unsafe.Add(place, m.offset)
			continue
		}
		if v.DefinitionLevel() < m.defined {
			if m.kind == notNull && m.typ.Kind() != reflect.Slice {
				return fmt.Errorf("%s is null: make the field a pointer to allow that", m.path)
			}
			return nil
		}
		switch m.kind {
		case intoPointer:
			target := (*unsafe.Pointer)(place)
			if *target == nil {
				*target = reflect.New(m.typ).UnsafePointer()
			}
			place = *target
		case intoList:
			index, slice := &c.indexes[m.depth], (*sliceHeader)(place)
			if level := v.RepetitionLevel(); level < m.depth {
				*index = 0
			} else if level == m.depth {
				*index++
			}
			if *index > slice.length {
				return c.damaged()
			} else if *index == slice.length {
				reflect.NewAt(m.typ, place).Elem().Grow(1)
				slice.length++
			}
			place = unsafe.Add(slice.data, uintptr(*index)*m.typ.Elem().Size())
		}
	}
	if err := c.set(place, v); err != nil {
		return fmt.Errorf("%s: %w", c.path, err)
	}
	return nil
}

func (f *field) hasMaps() bool {
	return f.shape == mapping || slices.ContainsFunc(f.children, (*field).hasMaps)
}

// elements calls visit with the place of each element of a slice.
func elements(slice unsafe.Pointer, size uintptr, visit func(i int, place unsafe.Pointer)) {
	header := (*sliceHeader)(slice)
	for i := range header.length {
		visit(i, unsafe.Add(header.data, uintptr(i)*size))
	}
}

// finishMaps replaces each list of entries that stands in a map's place with the map.
func finishMaps(f *field, place unsafe.Pointer) {
	switch f.shape {
	case group:
		for _, member := range f.children {
			finishMaps(member, unsafe.Add(place, member.offset))
		}
	case pointer:
		if target := *(*unsafe.Pointer)(place); target != nil {
			finishMaps(f.children[0], target)
		}
	case list:
		elements(place, f.children[0].typ.Size(), func(_ int, element unsafe.Pointer) { finishMaps(f.children[0], element) })
	case mapping:
		entries, entry := *(*unsafe.Pointer)(place), f.children[0]
		if entries == nil {
			return
		}
		result := reflect.MakeMap(f.typ)
		elements(entries, entry.typ.Size(), func(_ int, element unsafe.Pointer) {
			finishMaps(entry, element)
			pair := reflect.NewAt(entry.typ, element).Elem()
			result.SetMapIndex(pair.Field(0), pair.Field(1))
		})
		reflect.NewAt(f.typ, place).Elem().Set(result)
	}
}

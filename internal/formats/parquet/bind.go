package parquet

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/bobbin-cluster/bobbin/internal/formats/names"
)

// move is one step from a record down to the place of a value.
type move struct {
	kind moveKind
	// defined is the definition level that a value needs for the step to be taken.
	defined int
	// depth is a list's repetition level.
	depth  int
	offset uintptr
	// typ is a pointer's target, or a list's slice.
	typ  reflect.Type
	path string
}

type moveKind int

const (
	intoField moveKind = iota
	notNull
	intoPointer
	intoList
)

// leaf is a column of the file and the way to its field.
type leaf struct {
	column int
	path   string
	moves  []move
	set    setter
}

// binder matches a record type to one file's schema.
type binder struct {
	leaves []leaf
	text   arena
}

// bind matches a field to a column. For a repeated column, element says that the field is
// one of its elements and not the whole list.
func (b *binder) bind(f *field, c *pq.Column, element bool, moves []move) error {
	moves = slices.Clip(moves)
	repeated := c.Repeated() && !element
	if f.shape == pointer {
		target := f.children[0]
		defined := c.MaxDefinitionLevel()
		if repeated {
			defined--
		}
		return b.bind(target, c, element, append(moves, move{kind: intoPointer, defined: defined, typ: target.typ}))
	}
	if f.shape == list || f.shape == mapping {
		return b.bindList(f, c, repeated, moves)
	}
	if repeated || c.Leaf() != (f.shape == scalar) || f.shape == group && isCollection(c) {
		return mismatch(f, c)
	}
	if c.Optional() {
		moves = append(moves, move{kind: notNull, defined: c.MaxDefinitionLevel(), path: f.path, typ: f.typ})
	}
	if f.shape == group {
		return b.bindFields(f, c, moves)
	}
	set := setterFor(f.typ, c.Type(), &b.text)
	if set == nil {
		return mismatch(f, c)
	}
	b.leaves = append(b.leaves, leaf{column: c.Index(), path: f.path, moves: moves, set: set})
	return nil
}

func (b *binder) bindFields(f *field, c *pq.Column, moves []move) error {
	var columns []string
	for _, child := range c.Columns() {
		columns = append(columns, child.Name())
	}
	for _, member := range f.children {
		i, err := names.Pick(columns, member.name)
		if err != nil {
			return fmt.Errorf("%w; tag the field as in `parquet:\"name\"`", err)
		}
		if err := b.bind(member, c.Columns()[i], false, append(slices.Clip(moves), move{offset: member.offset})); err != nil {
			return err
		}
	}
	return nil
}

func (b *binder) bindList(f *field, c *pq.Column, repeated bool, moves []move) error {
	entries := c
	if !repeated {
		if !isCollection(c) {
			return mismatch(f, c)
		}
		entries = c.Columns()[0]
	}
	item := f.children[0]
	enter := move{kind: intoList, defined: entries.MaxDefinitionLevel(), depth: entries.MaxRepetitionLevel(), typ: reflect.SliceOf(item.typ)}
	if f.shape == mapping {
		// Keys and values arrive apart, so until [finishMaps] a map's place points to a list.
		if len(entries.Columns()) != 2 {
			return mismatch(f, c)
		}
		moves = append(moves, move{kind: intoPointer, defined: enter.defined, typ: enter.typ}, enter)
		for i, half := range item.children {
			if err := b.bind(half, entries.Columns()[i], false, append(slices.Clip(moves), move{offset: half.offset})); err != nil {
				return err
			}
		}
		return nil
	}
	// Older writers repeat the element itself, where newer ones wrap it.
	wrapped := !repeated && len(entries.Columns()) == 1 && entries.Name() != "array" && !strings.HasSuffix(entries.Name(), "_tuple")
	if wrapped {
		return b.bind(item, entries.Columns()[0], false, append(moves, enter))
	}
	return b.bind(item, entries, true, append(moves, enter))
}

func isCollection(c *pq.Column) bool {
	switch logicalOf(c.Type()).(type) {
	case *format.ListType, *format.MapType:
		return len(c.Columns()) == 1 && c.Columns()[0].Repeated()
	}
	return false
}

func logicalOf(t pq.Type) format.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

func mismatch(f *field, c *pq.Column) error {
	holds := c.Type().String()
	if c.Repeated() {
		holds = "repeated " + holds
	}
	return fmt.Errorf("field %s has type %v, but the column %q holds %s", f.path, f.typ, strings.Join(c.Path(), "."), holds)
}

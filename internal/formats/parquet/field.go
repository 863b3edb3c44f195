// Package parquet reads and writes Parquet files as Go structs.
//
// The parquet-go library handles pages, encodings and the footer. Records are put together
// and taken apart here, a column at a time, so that only the wanted columns are read, flat
// ones cost no reflection, and no value is altered to fit a field.
package parquet

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

type shape int

const (
	scalar shape = iota
	group
	pointer
	list
	mapping
)

// field is a node in the tree of a record type.
type field struct {
	name string
	// path names the field in errors.
	path   string
	typ    reflect.Type
	offset uintptr
	shape  shape
	// unit is the tag's option for a time: "date", "nanos", or empty for microseconds.
	unit string
	// children holds a group's fields, a pointer's target or a list's element. For a map it
	// holds a group of key and value.
	children []*field
}

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
)

// recordOf describes a record type as a group. Any type but a struct is one column.
func recordOf(t reflect.Type) (*field, error) {
	f, err := fieldOf(t, "value", "", "", nil)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", t, err)
	}
	if f.shape != group {
		f.path = f.name
		f = &field{typ: t, shape: group, children: []*field{f}}
	}
	return f, nil
}

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array && t.Len() > 0) && t.Elem().Kind() == reflect.Uint8
}

func fieldOf(t reflect.Type, name, path, unit string, within []reflect.Type) (*field, error) {
	f := &field{name: name, path: path, typ: t, unit: unit}
	if slices.Contains(within, t) {
		return nil, fmt.Errorf("%s holds its own type, which Parquet cannot", path)
	}
	within = append(within, t)
	var inner reflect.Type
	switch kind := t.Kind(); {
	case t == timeType:
		return f, nil
	case isBytes(t) || kind == reflect.String || kind >= reflect.Bool && kind <= reflect.Float64 && kind != reflect.Uintptr:
		if unit != "" {
			return nil, fmt.Errorf("%s is tagged %q, which only a time.Time can be", path, unit)
		}
		return f, nil
	case kind == reflect.Struct:
		f.shape = group
		return f, f.addFields(within)
	case kind == reflect.Pointer && t.Elem().Kind() != reflect.Pointer:
		f.shape, inner = pointer, t.Elem()
	case kind == reflect.Slice:
		f.shape, inner = list, t.Elem()
	case kind == reflect.Map && t.Key().Kind() != reflect.Pointer:
		f.shape, inner = mapping, reflect.StructOf([]reflect.StructField{{Name: "Key", Type: t.Key()}, {Name: "Value", Type: t.Elem()}})
	default:
		return nil, fmt.Errorf("%s has type %v, which Parquet cannot hold", cmp.Or(path, "the record"), t)
	}
	child, err := fieldOf(inner, name, path, unit, within)
	f.children = []*field{child}
	return f, err
}

func (f *field) addFields(within []reflect.Type) error {
	for member := range f.typ.Fields() {
		name, unit, _ := strings.Cut(member.Tag.Get("parquet"), ",")
		if name == "-" || member.Name == "_" {
			continue
		}
		path := strings.TrimPrefix(f.path+"."+member.Name, ".")
		if !member.IsExported() && (!member.Anonymous || member.Type.Kind() != reflect.Struct) {
			return fmt.Errorf("field %s is unexported: export it, or tag it `parquet:\"-\"`", path)
		}
		if unit != "" && unit != "date" && unit != "nanos" {
			return fmt.Errorf("field %s has the option %q; there are date and nanos", path, unit)
		}
		child, err := fieldOf(member.Type, cmp.Or(name, member.Name), path, unit, within)
		if err != nil {
			return err
		}
		added := []*field{child}
		if member.Anonymous && name == "" && child.shape == group {
			added = child.children
		}
		for _, child := range added {
			if slices.ContainsFunc(f.children, func(other *field) bool { return other.name == child.name }) {
				return fmt.Errorf("two fields are named %s", child.name)
			}
			child.offset += member.Offset
			f.children = append(f.children, child)
		}
	}
	if len(f.children) == 0 {
		return fmt.Errorf("%s has no fields", cmp.Or(f.path, "the record"))
	}
	return nil
}

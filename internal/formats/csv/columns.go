// Package csv reads and writes separated values as Go structs.
//
// Reflection runs once for each type, to find where each column's field lies. Rows are
// then parsed straight into those places.
package csv

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"unsafe"
)

// Dialect is the syntax of a file.
type Dialect struct {
	Separator byte
	// Quoted is RFC 4180. Without it a quote is an ordinary character, as in TSV.
	Quoted bool
	Header bool
	// Detect lets a reader take the separator from the header, trying Separator first.
	Detect bool
}

// Check refuses a separator that could not be told from a value or a line end.
func (d Dialect) Check() error {
	if c := d.Separator; c == 0 || c >= 0x80 || c == '"' || c == '\r' || c == '\n' || c >= '0' && c <= '9' || c == '-' || c == '.' {
		return fmt.Errorf("%q cannot be a separator", c)
	}
	return nil
}

// kind picks out the types that the inner loops handle without a call.
type kind uint8

const (
	kindOther kind = iota
	kindIgnored
	kindString
	kindInt64
	kindInt32
	kindUint64
	kindUint32
)

// column is one field of a record type.
type column struct {
	name   string
	offset uintptr
	kind   kind
	// mayBeEmpty says that an empty cell is a value.
	mayBeEmpty bool
	// nullable columns are nil when a cell is empty and has no quotes.
	nullable bool
	conversion
}

var ignored = column{kind: kindIgnored, mayBeEmpty: true, conversion: conversion{
	parse:  func(unsafe.Pointer, string) error { return nil },
	format: func(buffer []byte, _ unsafe.Pointer) ([]byte, error) { return buffer, nil },
}}

// columnsOf flattens a record type.
func columnsOf(t reflect.Type) ([]column, error) {
	columns, err := appendColumns(nil, t, "", 0, "")
	if err != nil {
		return nil, fmt.Errorf("%v: %w", t, err)
	}
	if len(columns) == 0 {
		return nil, fmt.Errorf("%v has no fields", t)
	}
	return columns, nil
}

func appendColumns(columns []column, t reflect.Type, name string, offset uintptr, layout string) ([]column, error) {
	if c, ok := columnFor(t, layout); ok {
		c.name, c.offset = name, offset
		if name == "" {
			c.name = "value"
		}
		return append(columns, c), nil
	}
	var err error
	switch t.Kind() {
	case reflect.Array:
		for i := 0; i < t.Len() && err == nil; i++ {
			columns, err = appendColumns(columns, t.Elem(), nested(name, strconv.Itoa(i)), offset+uintptr(i)*t.Elem().Size(), layout)
		}
	case reflect.Struct:
		for i := 0; i < t.NumField() && err == nil; i++ {
			columns, err = appendField(columns, t.Field(i), name, offset)
		}
	default:
		err = fmt.Errorf("%s has type %v, which does not fit in a column: give it MarshalText and UnmarshalText, or use JSON Lines", cmp.Or(name, "the record"), t)
	}
	return columns, err
}

func appendField(columns []column, field reflect.StructField, parent string, offset uintptr) ([]column, error) {
	name := field.Tag.Get("csv")
	switch {
	case name == "-":
		return columns, nil
	case field.Name == "_":
		return append(columns, ignored), nil
	case !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct):
		return nil, fmt.Errorf("field %s is unexported: export it, or tag it `csv:\"-\"`", nested(parent, field.Name))
	case name == "":
		name = field.Name
	}
	name = nested(parent, name)
	if _, single := columnFor(field.Type, ""); field.Anonymous && !single {
		name = parent
	}
	return appendColumns(columns, field.Type, name, offset+field.Offset, field.Tag.Get("layout"))
}

func nested(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

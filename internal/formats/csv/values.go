package csv

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"
)

// conversion turns a cell into the value at a place, and back.
type conversion struct {
	parse  func(place unsafe.Pointer, cell string) error
	format func(buffer []byte, place unsafe.Pointer) ([]byte, error)
}

func convert[V any](parse func(string) (V, error), format func([]byte, V) []byte) conversion {
	return conversion{
		parse: func(place unsafe.Pointer, cell string) (err error) {
			*(*V)(place), err = parse(cell)
			return err
		},
		format: func(buffer []byte, place unsafe.Pointer) ([]byte, error) { return format(buffer, *(*V)(place)), nil },
	}
}

var plainColumns = map[reflect.Kind]column{
	reflect.String:  {kind: kindString, mayBeEmpty: true, conversion: convert(parseString, appendText[string])},
	reflect.Bool:    {conversion: convert(parseBool, strconv.AppendBool)},
	reflect.Int:     signed[int](),
	reflect.Int8:    signed[int8](),
	reflect.Int16:   signed[int16](),
	reflect.Int32:   signed[int32](),
	reflect.Int64:   signed[int64](),
	reflect.Uint:    unsigned[uint](),
	reflect.Uint8:   unsigned[uint8](),
	reflect.Uint16:  unsigned[uint16](),
	reflect.Uint32:  unsigned[uint32](),
	reflect.Uint64:  unsigned[uint64](),
	reflect.Float32: floating[float32](),
	reflect.Float64: floating[float64](),
}

// columnFor says how a type goes into one cell, if it does.
func columnFor(t reflect.Type, layout string) (column, bool) {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return timeColumn(layout), true
	case t == reflect.TypeFor[time.Duration]():
		parse := func(cell string) (time.Duration, error) { return time.ParseDuration(strings.TrimSpace(cell)) }
		format := func(buffer []byte, d time.Duration) []byte { return append(buffer, d.String()...) }
		return column{conversion: convert(parse, format)}, true
	case t.Kind() == reflect.Pointer && t.Elem().Kind() != reflect.Pointer:
		c, ok := columnFor(t.Elem(), layout)
		return pointerColumn(t.Elem(), c), ok
	case hasTextMethods(t):
		return textColumn(t), true
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		parse := func(cell string) ([]byte, error) { return []byte(cell), nil }
		return column{mayBeEmpty: true, conversion: convert(parse, appendText[[]byte])}, true
	}
	c, ok := plainColumns[t.Kind()]
	return c, ok
}

func appendText[S string | []byte](buffer []byte, text S) []byte { return append(buffer, text...) }

func parseString(cell string) (string, error) {
	if !utf8.ValidString(cell) {
		return "", errors.New("it is not UTF-8: save the file as UTF-8, or make the field a []byte")
	}
	return cell, nil
}

func parseBool(cell string) (bool, error) {
	cell = strings.TrimSpace(cell)
	for i, word := range [...]string{"false", "true", "f", "t", "0", "1", "no", "yes"} {
		if strings.EqualFold(cell, word) {
			return i%2 == 1, nil
		}
	}
	return false, errors.New("it is neither true nor false")
}

func numberError[V any](err error, form string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("it does not fit in %v", reflect.TypeFor[V]())
	}
	return errors.New("it is not " + form)
}

// wholeNumber allows the 12.0 that pandas writes, but not 12.000, which may mean thousands.
func wholeNumber(cell string) string { return strings.TrimSuffix(strings.TrimSpace(cell), ".0") }

func signed[V int | int8 | int16 | int32 | int64]() column {
	bits := int(unsafe.Sizeof(V(0))) * 8
	parse := func(cell string) (V, error) {
		n, err := strconv.ParseInt(wholeNumber(cell), 10, bits)
		return V(n), numberError[V](err, "a whole number such as 1234")
	}
	format := func(buffer []byte, n V) []byte { return strconv.AppendInt(buffer, int64(n), 10) }
	return column{kind: map[int]kind{32: kindInt32, 64: kindInt64}[bits], conversion: convert(parse, format)}
}

func unsigned[V uint | uint8 | uint16 | uint32 | uint64]() column {
	bits := int(unsafe.Sizeof(V(0))) * 8
	parse := func(cell string) (V, error) {
		n, err := strconv.ParseUint(strings.TrimPrefix(wholeNumber(cell), "+"), 10, bits)
		return V(n), numberError[V](err, "a whole number from 0 up, such as 1234")
	}
	format := func(buffer []byte, n V) []byte { return strconv.AppendUint(buffer, uint64(n), 10) }
	return column{kind: map[int]kind{32: kindUint32, 64: kindUint64}[bits], conversion: convert(parse, format)}
}

func floating[V float32 | float64]() column {
	bits := int(unsafe.Sizeof(V(0))) * 8
	parse := func(cell string) (V, error) {
		if x, ok := shortDecimal(cell); ok && bits == 64 {
			return V(x), nil
		}
		x, err := strconv.ParseFloat(strings.TrimSpace(cell), bits)
		return V(x), numberError[V](err, "a number such as 1234.5, with a decimal point and no grouping")
	}
	format := func(buffer []byte, x V) []byte {
		style := byte('f')
		if size := math.Abs(float64(x)); size != 0 && (size < 1e-6 || size >= 1e21) {
			style = 'e'
		}
		return strconv.AppendFloat(buffer, float64(x), style, -1, bits)
	}
	return column{conversion: convert(parse, format)}
}

// shortDecimal parses the likes of -123.45 faster than strconv. With up to 15 digits
// both parts of the division are exact, so its one rounding gives the nearest float.
func shortDecimal(cell string) (float64, bool) {
	digits, negative := strings.CutPrefix(cell, "-")
	if digits == "" || digits == "." || len(digits) > 15 {
		return 0, false
	}
	var n int64
	point := -1
	for i := range len(digits) {
		switch c := digits[i]; {
		case c-'0' < 10:
			n = n*10 + int64(c-'0')
		case c == '.' && point < 0:
			point = i
		default:
			return 0, false
		}
	}
	x := float64(n)
	if point >= 0 {
		x /= math.Pow10(len(digits) - 1 - point)
	}
	if negative {
		x = -x
	}
	return x, true
}

func timeColumn(layout string) column {
	if layout != "" {
		parse := func(cell string) (time.Time, error) {
			t, err := time.ParseInLocation(layout, strings.TrimSpace(cell), time.UTC)
			if err != nil {
				return t, fmt.Errorf("it is not a time in the layout %q", layout)
			}
			return t, nil
		}
		return column{conversion: convert(parse, func(b []byte, t time.Time) []byte { return t.AppendFormat(b, layout) })}
	}
	return column{conversion: convert(parseISOTime, func(b []byte, t time.Time) []byte { return t.AppendFormat(b, time.RFC3339Nano) })}
}

// isoLayouts is indexed by the character between date and time, then by the form of the zone.
var isoLayouts = [2][4]string{
	{"2006-01-02 15:04:05", "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05Z07:00"},
	{"2006-01-02T15:04:05", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05Z0700", time.RFC3339},
}

// parseISOTime picks the layout by the cell's shape, as each failed try would allocate.
func parseISOTime(cell string) (time.Time, error) {
	cell = strings.TrimSpace(cell)
	layout := time.DateOnly
	if len(cell) > len(layout) {
		clock := cell[len(layout):]
		layouts := &isoLayouts[0]
		if clock[0] == 'T' {
			layouts = &isoLayouts[1]
		}
		switch zone := strings.IndexAny(clock, "Z+-"); {
		case zone < 0:
			layout = layouts[0]
		case len(clock)-zone == len("+07"):
			layout = layouts[1]
		case len(clock)-zone == len("+0700"):
			layout = layouts[2]
		default:
			layout = layouts[3]
		}
	}
	t, err := time.ParseInLocation(layout, cell, time.UTC)
	if err != nil {
		return t, errors.New("it is not a time such as 2024-01-31 or 2024-01-31T09:30:00Z; for another form, tag the field as in `layout:\"02/01/2006\"`")
	}
	return t, nil
}

func pointerColumn(target reflect.Type, c column) column {
	return column{mayBeEmpty: true, nullable: true, conversion: conversion{
		parse: func(place unsafe.Pointer, cell string) error {
			if !c.mayBeEmpty && strings.TrimSpace(cell) == "" {
				*(*unsafe.Pointer)(place) = nil
				return nil
			}
			value := reflect.New(target).UnsafePointer()
			*(*unsafe.Pointer)(place) = value
			return c.parse(value, cell)
		},
		format: func(buffer []byte, place unsafe.Pointer) ([]byte, error) {
			if value := *(*unsafe.Pointer)(place); value != nil {
				return c.format(buffer, value)
			}
			return buffer, nil
		},
	}}
}

func hasTextMethods(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func textColumn(t reflect.Type) column {
	return column{mayBeEmpty: true, conversion: conversion{
		parse: func(place unsafe.Pointer, cell string) error {
			value := reflect.NewAt(t, place)
			value.Elem().SetZero() // or it might reuse memory that an earlier record points to
			if u, ok := reflect.TypeAssert[encoding.TextUnmarshaler](value); ok {
				return u.UnmarshalText([]byte(cell))
			}
			return fmt.Errorf("%v has no UnmarshalText method", t)
		},
		format: func(buffer []byte, place unsafe.Pointer) ([]byte, error) {
			m, ok := reflect.TypeAssert[encoding.TextMarshaler](reflect.NewAt(t, place))
			if !ok {
				return nil, fmt.Errorf("%v has no MarshalText method", t)
			}
			text, err := m.MarshalText()
			return append(buffer, text...), err
		},
	}}
}

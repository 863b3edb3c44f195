package parquet

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
	"unsafe"

	pq "github.com/parquet-go/parquet-go"
)

// getter loads the value at a place.
type getter func(place unsafe.Pointer) (pq.Value, error)

// orderedGroup keeps a struct's order of fields, where the library's group sorts them.
type orderedGroup struct {
	pq.Group
	order []string
}

func (g orderedGroup) Fields() []pq.Field {
	fields := g.Group.Fields()
	slices.SortFunc(fields, func(a, b pq.Field) int { return slices.Index(g.order, a.Name()) - slices.Index(g.order, b.Name()) })
	return fields
}

func nodeOf(f *field) pq.Node {
	switch f.shape {
	case group:
		g := orderedGroup{Group: pq.Group{}}
		for _, member := range f.children {
			g.Group[member.name], g.order = nodeOf(member), append(g.order, member.name)
		}
		return g
	case pointer:
		return pq.Optional(nodeOf(f.children[0]))
	case list:
		return pq.List(nodeOf(f.children[0]))
	case mapping:
		entry := f.children[0]
		return pq.Map(nodeOf(entry.children[0]), nodeOf(entry.children[1]))
	}
	node, _ := scalarOf(f)
	return node
}

func load[V any](value func(V) pq.Value) getter {
	return func(place unsafe.Pointer) (pq.Value, error) { return value(*(*V)(place)), nil }
}

func loadInteger[V integer]() (pq.Node, getter) {
	bits, node := int(unsafe.Sizeof(V(0)))*8, pq.Uint
	if ^V(0) < 0 {
		node = pq.Int
	}
	if bits == 64 {
		return node(bits), load(func(n V) pq.Value { return pq.Int64Value(int64(n)) })
	}
	return node(bits), load(func(n V) pq.Value { return pq.Int32Value(int32(n)) })
}

var integerLoads = map[reflect.Kind]func() (pq.Node, getter){
	reflect.Int: loadInteger[int], reflect.Int8: loadInteger[int8], reflect.Int16: loadInteger[int16],
	reflect.Int32: loadInteger[int32], reflect.Int64: loadInteger[int64],
	reflect.Uint: loadInteger[uint], reflect.Uint8: loadInteger[uint8], reflect.Uint16: loadInteger[uint16],
	reflect.Uint32: loadInteger[uint32], reflect.Uint64: loadInteger[uint64],
}

func scalarOf(f *field) (pq.Node, getter) {
	switch f.typ.Kind() {
	case reflect.Struct:
		return timeOf(f.unit)
	case reflect.Bool:
		return pq.Leaf(pq.BooleanType), load(pq.BooleanValue)
	case reflect.Float32:
		return pq.Leaf(pq.FloatType), load(pq.FloatValue)
	case reflect.Float64:
		return pq.Leaf(pq.DoubleType), load(pq.DoubleValue)
	case reflect.Slice:
		return pq.Leaf(pq.ByteArrayType), load(pq.ByteArrayValue)
	case reflect.Array:
		size := f.typ.Len()
		return pq.Leaf(pq.FixedLenByteArrayType(size)), func(place unsafe.Pointer) (pq.Value, error) {
			return pq.FixedLenByteArrayValue(unsafe.Slice((*byte)(place), size)), nil
		}
	case reflect.String:
		return pq.String(), func(place unsafe.Pointer) (pq.Value, error) {
			s := *(*string)(place)
			if !utf8.ValidString(s) {
				return pq.Value{}, fmt.Errorf("%.60q is not UTF-8, as Parquet's strings must be: make the field a []byte", s)
			}
			return pq.ByteArrayValue(unsafe.Slice(unsafe.StringData(s), len(s))), nil
		}
	}
	return integerLoads[f.typ.Kind()]()
}

func timeOf(unit string) (pq.Node, getter) {
	switch unit {
	case "date":
		return pq.Date(), load(func(t time.Time) pq.Value {
			year, month, day := t.Date()
			return pq.Int32Value(int32(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay))
		})
	case "nanos":
		return pq.Timestamp(pq.Nanosecond), func(place unsafe.Pointer) (pq.Value, error) {
			t := *(*time.Time)(place)
			if !time.Unix(0, t.UnixNano()).Equal(t) {
				return pq.Value{}, errors.New("nanoseconds reach only from 1678 to 2262, and this time is " + t.Format(time.RFC3339))
			}
			return pq.Int64Value(t.UnixNano()), nil
		}
	}
	return pq.Timestamp(pq.Microsecond), load(func(t time.Time) pq.Value { return pq.Int64Value(t.UnixMicro()) })
}

package codec

import (
	"encoding"
	"encoding/gob"
	"fmt"
	"reflect"
	"regexp"
	"time"
	"unsafe"
)

type opcode uint8

const (
	opInt64 opcode = iota
	opString
	opUint64
	opInt32
	opUint32
	opFixed8
	opFixed16
	opFixed32
	opFixed64
	opByteArray
	opArray
	opSlice
	opPointer
	opMap
	opTime
	opMarshaler
)

// step encodes the field at one offset.
type step struct {
	code   opcode
	offset uintptr

	typ       reflect.Type
	elem, key *program
	length    int // of an array
	slab      int // which of a decoder's slabs holds the elements
	bytes     bool
	marshaler *marshaler
}

// program encodes one type. Nested structs are flattened into it.
type program struct {
	steps []step
	size  uintptr
}

type compiler struct {
	root     reflect.Type
	programs map[reflect.Type]*program
	slabs    int
	traits
}

func (c *compiler) compile(typ reflect.Type, path string) (*program, error) {
	if p, ok := c.programs[typ]; ok {
		return p, nil
	}
	p := &program{size: typ.Size()}
	c.programs[typ] = p // before its steps, for recursive types
	return p, c.add(p, typ, 0, path)
}

func (c *compiler) add(p *program, typ reflect.Type, offset uintptr, path string) (err error) {
	s := step{offset: offset, typ: typ}
	switch kind := typ.Kind(); kind {
	case reflect.Bool, reflect.Int8, reflect.Uint8:
		s.code = opFixed8
	case reflect.Int16, reflect.Uint16:
		s.code = opFixed16
	case reflect.Int, reflect.Int32, reflect.Int64:
		s.code = bySize(typ, opInt32, opInt64)
	case reflect.Uint, reflect.Uint32, reflect.Uint64:
		s.code = bySize(typ, opUint32, opUint64)
	case reflect.Float32, reflect.Float64:
		s.code = bySize(typ, opFixed32, opFixed64)
	case reflect.Complex64:
		return c.add(p, reflect.TypeFor[[2]float32](), offset, path)
	case reflect.Complex128:
		return c.add(p, reflect.TypeFor[[2]float64](), offset, path)
	case reflect.String:
		s.code, c.strings = opString, true
	case reflect.Array:
		s.code, s.length = opArray, typ.Len()
		if typ.Elem().Kind() == reflect.Uint8 {
			s.code = opByteArray
		}
		s.elem, err = c.compile(typ.Elem(), path)
	case reflect.Slice, reflect.Pointer:
		s.code, s.bytes = opSlice, typ.Elem().Kind() == reflect.Uint8
		if kind == reflect.Pointer {
			s.code = opPointer
		}
		s.typ, s.slab = reflect.SliceOf(typ.Elem()), c.slabs
		c.slabs++
		c.mutable = true
		s.elem, err = c.compile(typ.Elem(), path)
	case reflect.Map:
		s.code, c.mutable = opMap, true
		if s.key, err = c.compile(typ.Key(), path); err == nil {
			s.elem, err = c.compile(typ.Elem(), path)
		}
	case reflect.Struct:
		if isTime(typ) {
			s.code = opTime
		} else if s.marshaler = marshalerOf(typ); s.marshaler != nil {
			s.code, c.mutable = opMarshaler, true
		} else {
			return eachField(c.root, typ, path, func(f reflect.StructField, path string) error {
				return c.add(p, f.Type, offset+f.Offset, path)
			})
		}
	default:
		return refuse(c.root, path, "is "+describe(typ))
	}
	p.steps = append(p.steps, s)
	return err
}

func bySize(typ reflect.Type, four, eight opcode) opcode {
	if typ.Size() == 4 {
		return four
	}
	return eight
}

// isTime is true of time.Time and of types defined from it.
func isTime(typ reflect.Type) bool { return typ.ConvertibleTo(reflect.TypeFor[time.Time]()) }

func eachField(root, typ reflect.Type, path string, visit func(reflect.StructField, string) error) error {
	for f := range typ.Fields() {
		if f.Name == "_" {
			continue
		}
		if hidden(f) {
			return refuse(root, path+"."+f.Name, "is unexported")
		}
		if err := visit(f, path+"."+f.Name); err != nil {
			return err
		}
	}
	return nil
}

// hidden is false of an embedded struct, whose own fields may be exported.
func hidden(f reflect.StructField) bool {
	return !f.IsExported() && f.Name != "_" && (!f.Anonymous || f.Type.Kind() != reflect.Struct)
}

func refuse(root reflect.Type, path, why string) error {
	if path == "" {
		return fmt.Errorf("cannot encode %s: it %s", typeName(root), why)
	}
	return fmt.Errorf("cannot encode %s: field %s %s", typeName(root), path[1:], why)
}

// clutter is what a generic type's name adds to its arguments: import paths, and the
// numbers of types declared in functions.
var clutter = regexp.MustCompile(`[\w.~-]+/|·\d+`)

func typeName(typ reflect.Type) string { return clutter.ReplaceAllString(typ.String(), "") }

func describe(typ reflect.Type) string {
	switch typ.Kind() {
	case reflect.Chan:
		return "a channel"
	case reflect.Func:
		return "a function"
	case reflect.Interface:
		return "an interface; use a concrete type"
	default:
		return "a memory address"
	}
}

// marshaler calls a type's own encoding methods.
type marshaler struct {
	marshal   func(unsafe.Pointer) ([]byte, error)
	unmarshal func(unsafe.Pointer, []byte) error
}

type binaryMethods interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

type gobMethods interface {
	gob.GobEncoder
	gob.GobDecoder
}

func marshalerOf(typ reflect.Type) *marshaler {
	if m := methods(typ, binaryMethods.MarshalBinary, binaryMethods.UnmarshalBinary); m != nil {
		return m
	}
	return methods(typ, gobMethods.GobEncode, gobMethods.GobDecode)
}

// methods is nil unless the struct has fields that only its own methods can reach.
// Methods that an embedded field may have lent would drop the other fields.
func methods[I any](typ reflect.Type, marshal func(I) ([]byte, error), unmarshal func(I, []byte) error) *marshaler {
	has := func(t reflect.Type) bool {
		return t.Implements(reflect.TypeFor[I]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
	}
	opaque := false
	for f := range typ.Fields() {
		if f.Anonymous && has(f.Type) {
			return nil
		}
		opaque = opaque || hidden(f) || f.Type.Kind() == reflect.Interface
	}
	if !opaque || !has(typ) {
		return nil
	}
	at := func(p unsafe.Pointer) I { return reflect.NewAt(typ, p).Interface().(I) }
	return &marshaler{
		marshal: func(p unsafe.Pointer) ([]byte, error) { return marshal(at(p)) },
		unmarshal: func(p unsafe.Pointer, data []byte) error {
			reflect.NewAt(typ, p).Elem().SetZero()
			return unmarshal(at(p), data)
		},
	}
}

func (m *marshaler) mustMarshal(p unsafe.Pointer) []byte {
	data, err := m.marshal(p)
	if err != nil {
		panic(&Error{err})
	}
	return data
}

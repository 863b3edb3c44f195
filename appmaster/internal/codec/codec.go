// Package codec turns Go values into bytes and back, with no registration.
//
// A type is inspected once and compiled to a flat list of steps over field offsets, so
// no record pays for reflection unless it holds a map or a type that marshals itself.
// Equal values give equal bytes, on every architecture. The bytes do not describe their
// type: they are for processes that run the same program.
package codec

import (
	"errors"
	"reflect"
	"sync"
	"unsafe"
)

// Codec encodes values of one type. It is safe for concurrent use.
type Codec[T any] struct {
	program *program
	slabs   int
	traits
}

// traits says what a type's values can point to.
type traits struct {
	strings bool // immutable memory
	mutable bool // slices, maps and pointers
}

var codecs sync.Map // reflect.Type to *Codec

// For returns the codec of T, or an error naming the field that would not survive.
func For[T any]() (*Codec[T], error) {
	typ := reflect.TypeFor[T]()
	if known, ok := codecs.Load(typ); ok {
		return known.(*Codec[T]), nil
	}
	c := compiler{root: typ, programs: map[reflect.Type]*program{}}
	p, err := c.compile(typ, "")
	if err != nil {
		return nil, err
	}
	made := &Codec[T]{p, c.slabs, c.traits}
	codecs.Store(typ, made)
	return made, nil
}

// Flat reports whether values point to no other memory.
func (c *Codec[T]) Flat() bool { return !c.strings && !c.mutable }

// Mutable reports whether two copies of a value can share memory that may be changed.
func (c *Codec[T]) Mutable() bool { return c.mutable }

// Append adds the encoding of *v to buf. It panics with an [*Error] for the rare value
// that has none; see [Catch].
func (c *Codec[T]) Append(buf []byte, v *T) []byte {
	return c.program.encode(buf, unsafe.Pointer(v), 0)
}

// Error reports a value that cannot be encoded although its type can: it is cyclic, or
// its own marshalling method failed.
type Error struct{ Cause error }

func (e *Error) Error() string { return "cannot encode a value: " + e.Cause.Error() }

func (e *Error) Unwrap() error { return e.Cause }

// Catch, when deferred, turns a panic with an [*Error] into the function's error.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r
	default:
		panic(r)
	}
}

// Marshal encodes one value.
func Marshal[T any](v T) (data []byte, err error) {
	c, err := For[T]()
	if err != nil {
		return nil, err
	}
	defer Catch(&err)
	return c.Append(nil, &v), nil
}

// Unmarshal decodes what [Marshal] made. The value does not refer to data.
func Unmarshal[T any](data []byte) (T, error) {
	v := make([]T, 1)
	c, err := For[T]()
	if err != nil {
		return v[0], err
	}
	rest, err := c.NewDecoder().Decode(string(data), v)
	if err == nil && rest != "" {
		err = errDamaged
	}
	return v[0], err
}

var errDamaged = errors.New("the encoded data is damaged, or is of another type")

// String views bytes that will never change again as a string.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes views a string as bytes, which must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

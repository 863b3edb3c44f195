package codec

import (
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"time"
	"unsafe"
)

// Key encodes keys so that comparing the bytes compares the keys: field by field, numbers
// by value, strings bytewise, false before true. A field tagged `bobbin:"desc"` is reversed.
//
// Keys that are equal give the same bytes in every process. Zero and negative zero are one
// key, all NaNs are one key, which sorts first, and a time is its instant.
type Key[K comparable] struct {
	fields []keyField
	exact  bool
}

type keyKind uint8

const (
	keyUnsigned keyKind = iota
	keySigned
	keyFloat
	keyString
	keyTime
	keyMarshaler
)

type keyField struct {
	kind   keyKind
	offset uintptr
	size   uintptr // in memory
	width  int     // of a number when encoded, which no architecture changes
	// mask is 0xff for a reversed field, whose bytes are inverted.
	mask byte
	// bare marks a last string, which needs no escapes and no end mark.
	bare      bool
	marshaler *marshaler
}

// KeyFor returns the key codec of K, or an error naming a field that has no place in a key.
func KeyFor[K comparable]() (*Key[K], error) {
	k := &Key[K]{exact: true}
	if err := k.add(reflect.TypeFor[K](), 0, "", 0); err != nil {
		return nil, err
	}
	if n := len(k.fields); n > 0 {
		k.fields[n-1].bare = k.fields[n-1].mask == 0
	}
	return k, nil
}

// Exact reports whether decoding gives back the very value that was encoded, and not
// just an equal one.
func (k *Key[K]) Exact() bool { return k.exact }

func (k *Key[K]) add(typ reflect.Type, offset uintptr, path string, mask byte) error {
	root := reflect.TypeFor[K]()
	f := keyField{offset: offset, size: typ.Size(), width: int(typ.Size()), mask: mask}
	if typ.Kind() == reflect.Int || typ.Kind() == reflect.Uint {
		f.width = 8
	}
	switch typ.Kind() {
	case reflect.Bool, reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		f.kind = keyUnsigned
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		f.kind = keySigned
	case reflect.Float32, reflect.Float64:
		f.kind, f.width, k.exact = keyFloat, 8, false
	case reflect.Complex64:
		return k.add(reflect.TypeFor[[2]float32](), offset, path, mask)
	case reflect.Complex128:
		return k.add(reflect.TypeFor[[2]float64](), offset, path, mask)
	case reflect.String:
		f.kind = keyString
	case reflect.Array:
		for i := range uintptr(typ.Len()) {
			if err := k.add(typ.Elem(), offset+i*typ.Elem().Size(), path, mask); err != nil {
				return err
			}
		}
		return nil
	case reflect.Struct:
		if isTime(typ) {
			f.kind, k.exact = keyTime, false
		} else if f.marshaler = marshalerOf(typ); f.marshaler != nil {
			f.kind = keyMarshaler
		} else {
			return eachField(root, typ, path, func(field reflect.StructField, path string) error {
				if field.Tag.Get("bobbin") == "desc" {
					return k.add(field.Type, offset+field.Offset, path, ^mask)
				}
				return k.add(field.Type, offset+field.Offset, path, mask)
			})
		}
	case reflect.Pointer:
		return refuse(root, path, "is a pointer, and a key must be a value")
	default:
		return refuse(root, path, "is "+describe(typ))
	}
	k.fields = append(k.fields, f)
	return nil
}

// KeyEncoder encodes the keys of batches. It is for use by one goroutine.
type KeyEncoder[K comparable] struct {
	fields  []keyField
	keys    []string
	scratch []byte
}

// NewEncoder returns an encoder.
func (k *Key[K]) NewEncoder() *KeyEncoder[K] { return &KeyEncoder[K]{fields: k.fields} }

// EncodeKeys encodes the key of each record, which must be a K or a struct whose first
// field is one. The strings are valid only until the encoder's next use.
func EncodeKeys[K comparable, R any](e *KeyEncoder[K], records []R) []string {
	if cap(e.keys) < len(records) {
		e.keys = make([]string, len(records))
	}
	keys, buf := e.keys[:len(records)], e.scratch[:0]
	var only keyField
	if len(e.fields) == 1 && e.fields[0].bare {
		only = e.fields[0]
	}
	switch {
	case only.kind == keyString:
		for i := range records {
			keys[i] = *(*string)(unsafe.Add(unsafe.Pointer(&records[i]), only.offset))
		}
	case only.kind == keySigned && only.size == 8:
		for i := range records {
			buf = be.AppendUint64(buf, *(*uint64)(unsafe.Add(unsafe.Pointer(&records[i]), only.offset))^signBit)
			keys[i] = unsafe.String(&buf[len(buf)-8], 8)
		}
	default:
		for i := range records {
			start := len(buf)
			for f := range e.fields {
				buf = e.fields[f].encode(buf, unsafe.Pointer(&records[i]))
			}
			keys[i] = String(buf[start:])
		}
	}
	e.scratch = buf
	return keys
}

const signBit = 1 << 63

var be = binary.BigEndian

func (f *keyField) encode(buf []byte, base unsafe.Pointer) []byte {
	at, start := unsafe.Add(base, f.offset), len(buf)
	switch f.kind {
	case keyUnsigned:
		buf = appendNumber(buf, load(at, f.size), f.width)
	case keySigned:
		unused := 64 - 8*f.size
		extended := int64(load(at, f.size)<<unused) >> unused
		buf = appendNumber(buf, uint64(extended)+1<<(8*f.width-1), f.width)
	case keyFloat:
		if f.size == 4 {
			buf = be.AppendUint64(buf, orderFloat(float64(*(*float32)(at))))
		} else {
			buf = be.AppendUint64(buf, orderFloat(*(*float64)(at)))
		}
	case keyString:
		buf = f.appendText(buf, *(*string)(at))
	case keyTime:
		t := (*time.Time)(at)
		buf = be.AppendUint32(be.AppendUint64(buf, uint64(t.Unix())^signBit), uint32(t.Nanosecond()))
	case keyMarshaler:
		buf = f.appendText(buf, String(f.marshaler.mustMarshal(at)))
	}
	if f.mask != 0 {
		for i := start; i < len(buf); i++ {
			buf[i] = ^buf[i]
		}
	}
	return buf
}

func appendNumber(buf []byte, n uint64, width int) []byte {
	return be.AppendUint64(buf, n<<(64-8*width))[:len(buf)+width]
}

// appendText writes a zero byte as 0, 255 and the end as 0, 1, so that a string sorts
// before those that it is a prefix of, whatever follows it.
func (f *keyField) appendText(buf []byte, s string) []byte {
	if f.bare {
		return append(buf, s...)
	}
	for {
		before, after, found := strings.Cut(s, "\x00")
		if !found {
			return append(append(buf, s...), 0, 1)
		}
		buf, s = append(append(buf, before...), 0, 0xff), after
	}
}

func orderFloat(x float64) uint64 {
	switch {
	case math.IsNaN(x):
		return 0
	case x < 0:
		return ^math.Float64bits(x)
	default:
		return math.Float64bits(x) | signBit
	}
}

func load(at unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(at)
	case 4:
		return uint64(*(*uint32)(at))
	case 2:
		return uint64(*(*uint16)(at))
	default:
		return uint64(*(*uint8)(at))
	}
}

package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// maxDepth stops a cyclic value long before it would overflow the stack.
const maxDepth = 100_000

var le = binary.LittleEndian

// sliceHeader is the layout of every slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

func (p *program) encode(buf []byte, base unsafe.Pointer, depth int) []byte {
	for i := range p.steps {
		s := &p.steps[i]
		at := unsafe.Add(base, s.offset)
		switch s.code {
		case opInt64:
			buf = binary.AppendVarint(buf, *(*int64)(at))
		case opString:
			buf = AppendString(buf, *(*string)(at))
		case opUint64:
			buf = binary.AppendUvarint(buf, *(*uint64)(at))
		case opInt32:
			buf = binary.AppendVarint(buf, int64(*(*int32)(at)))
		case opUint32:
			buf = binary.AppendUvarint(buf, uint64(*(*uint32)(at)))
		case opFixed8:
			buf = append(buf, *(*byte)(at))
		case opFixed16:
			buf = le.AppendUint16(buf, *(*uint16)(at))
		case opFixed32:
			buf = le.AppendUint32(buf, *(*uint32)(at))
		case opFixed64:
			buf = le.AppendUint64(buf, *(*uint64)(at))
		default:
			buf = s.encodeComposite(buf, at, depth+1)
		}
	}
	return buf
}

// encodeComposite writes a length one too high, so that zero can stand for nil.
func (s *step) encodeComposite(buf []byte, at unsafe.Pointer, depth int) []byte {
	if depth > maxDepth {
		panic(&Error{fmt.Errorf("it refers to itself, or is nested more than %d deep", maxDepth)})
	}
	switch s.code {
	case opByteArray:
		return append(buf, unsafe.Slice((*byte)(at), s.length)...)
	case opArray:
		return s.elem.encodeEach(buf, at, s.length, depth)
	case opSlice:
		slice := (*sliceHeader)(at)
		if slice.data == nil {
			return append(buf, 0)
		}
		buf = binary.AppendUvarint(buf, uint64(slice.len)+1)
		if s.bytes {
			return append(buf, *(*[]byte)(at)...)
		}
		return s.elem.encodeEach(buf, slice.data, slice.len, depth)
	case opPointer:
		target := *(*unsafe.Pointer)(at)
		if target == nil {
			return append(buf, 0)
		}
		return s.elem.encode(append(buf, 1), target, depth)
	case opMap:
		return s.encodeMap(buf, reflect.NewAt(s.typ, at).Elem(), depth)
	case opTime:
		return appendTime(buf, *(*time.Time)(at))
	default:
		return AppendString(buf, String(s.marshaler.mustMarshal(at)))
	}
}

func (p *program) encodeEach(buf []byte, first unsafe.Pointer, n, depth int) []byte {
	for i := range uintptr(n) {
		buf = p.encode(buf, unsafe.Add(first, i*p.size), depth)
	}
	return buf
}

// encodeMap sorts the entries, so that a rerun writes the same bytes.
func (s *step) encodeMap(buf []byte, m reflect.Value, depth int) []byte {
	if m.IsNil() {
		return append(buf, 0)
	}
	key, value := reflect.New(s.typ.Key()), reflect.New(s.typ.Elem())
	entries := make([][]byte, 0, m.Len())
	var scratch []byte
	for it := m.MapRange(); it.Next(); {
		key.Elem().SetIterKey(it)
		value.Elem().SetIterValue(it)
		start := len(scratch)
		scratch = s.key.encode(scratch, key.UnsafePointer(), depth)
		scratch = s.elem.encode(scratch, value.UnsafePointer(), depth)
		entries = append(entries, scratch[start:])
	}
	slices.SortFunc(entries, bytes.Compare)
	buf = binary.AppendUvarint(buf, uint64(len(entries))+1)
	for _, entry := range entries {
		buf = append(buf, entry...)
	}
	return buf
}

// AppendString adds s after its length.
func AppendString(buf []byte, s string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(s))), s...)
}

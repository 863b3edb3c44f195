package codec

import (
	"reflect"
	"time"
	"unsafe"
)

// Decoder reads values. Their strings are substrings of its input, and their slices and
// pointers are carved from shared slabs, so it allocates per slab and not per record.
// Nothing that it has handed out is ever written again.
type Decoder[T any] struct {
	codec   *Codec[T]
	scratch []byte
	decoder
}

type decoder struct {
	data      string
	pos       int
	err       error
	slabs     []slab
	allocated int64
}

// slab is a run of zeroed elements of one type.
type slab struct {
	base      unsafe.Pointer
	used, len int
}

const slabBytes = 16 << 10

// NewDecoder returns a decoder for use by one goroutine.
func (c *Codec[T]) NewDecoder() *Decoder[T] {
	return &Decoder[T]{codec: c, decoder: decoder{slabs: make([]slab, c.slabs)}}
}

// Decode fills values from the start of data and returns the rest.
func (d *Decoder[T]) Decode(data string, values []T) (string, error) {
	d.data, d.pos = data, 0
	d.each(d.codec.program, unsafe.Pointer(unsafe.SliceData(values)), len(values))
	return data[d.pos:], d.err
}

func (d *decoder) each(p *program, first unsafe.Pointer, n int) {
	for element := range uintptr(n) {
		base := unsafe.Add(first, element*p.size)
		for i := range p.steps {
			s := &p.steps[i]
			at := unsafe.Add(base, s.offset)
			switch s.code {
			case opInt64:
				*(*int64)(at) = d.varint()
			case opString:
				*(*string)(at) = d.take(d.uvarint())
			case opUint64:
				*(*uint64)(at) = d.uvarint()
			case opInt32:
				*(*int32)(at) = int32(d.varint())
			case opUint32:
				*(*uint32)(at) = uint32(d.uvarint())
			case opFixed8:
				*(*byte)(at) = d.fixed(1)[0]
			case opFixed16:
				*(*uint16)(at) = le.Uint16(d.fixed(2))
			case opFixed32:
				*(*uint32)(at) = le.Uint32(d.fixed(4))
			case opFixed64:
				*(*uint64)(at) = le.Uint64(d.fixed(8))
			default:
				d.composite(s, at)
			}
		}
	}
}

func (d *decoder) composite(s *step, at unsafe.Pointer) {
	switch s.code {
	case opByteArray:
		copy(unsafe.Slice((*byte)(at), s.length), d.take(uint64(s.length)))
	case opArray:
		d.each(s.elem, at, s.length)
	case opSlice:
		var slice sliceHeader
		if n, present := d.length(s.elem); present {
			slice = sliceHeader{d.allocate(s, n), n, n}
		}
		*(*sliceHeader)(at) = slice
		if s.bytes {
			copy(*(*[]byte)(at), d.take(uint64(slice.len)))
		} else {
			d.each(s.elem, slice.data, slice.len)
		}
	case opPointer:
		var target unsafe.Pointer
		if d.uvarint() != 0 {
			target = d.allocate(s, 1)
			d.each(s.elem, target, 1)
		}
		*(*unsafe.Pointer)(at) = target
	case opMap:
		d.fillMap(s, reflect.NewAt(s.typ, at).Elem())
	case opTime:
		*(*time.Time)(at) = d.time()
	default:
		data := []byte(d.take(d.uvarint()))
		d.allocated += int64(len(data))
		if err := s.marshaler.unmarshal(at, data); err != nil {
			d.fail(err)
		}
	}
}

func (d *decoder) fillMap(s *step, m reflect.Value) {
	n, present := d.length(s.key)
	if !present {
		m.SetZero()
		return
	}
	m.Set(reflect.MakeMapWithSize(s.typ, n))
	d.allocated += 48 + int64(max(2*n, 8))*int64(s.key.size+s.elem.size+1)
	key, value := reflect.New(s.typ.Key()), reflect.New(s.typ.Elem())
	for range n {
		d.each(s.key, key.UnsafePointer(), 1)
		d.each(s.elem, value.UnsafePointer(), 1)
		m.SetMapIndex(key.Elem(), value.Elem())
	}
}

// length refuses more elements than the remaining data could hold.
func (d *decoder) length(elem *program) (n int, present bool) {
	stored := d.uvarint()
	if stored == 0 {
		return 0, false
	}
	if elem.size > 0 && len(elem.steps) > 0 && stored-1 > uint64(len(d.data)-d.pos) {
		d.fail(errDamaged)
		return 0, false
	}
	return int(stored - 1), true
}

var nothing struct{}

func (d *decoder) allocate(s *step, n int) unsafe.Pointer {
	size := int(s.elem.size)
	if n == 0 || size == 0 {
		return unsafe.Pointer(&nothing)
	}
	slab := &d.slabs[s.slab]
	if slab.used+n > slab.len {
		slab.used, slab.len = 0, max(n, min(2*slab.len, slabBytes/size))
		slab.base = reflect.MakeSlice(s.typ, slab.len, slab.len).UnsafePointer()
		d.allocated += int64(slab.len * size)
	}
	first := unsafe.Add(slab.base, slab.used*size)
	slab.used += n
	return first
}

func (d *decoder) uvarint() uint64 {
	var v uint64
	for pos, shift := d.pos, uint(0); pos < len(d.data); pos, shift = pos+1, shift+7 {
		b := d.data[pos]
		v |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			d.pos = pos + 1
			return v
		}
	}
	d.fail(errDamaged)
	return 0
}

func (d *decoder) varint() int64 {
	v := d.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

func (d *decoder) take(n uint64) string {
	if n > uint64(len(d.data)-d.pos) {
		d.fail(errDamaged)
		return ""
	}
	d.pos += int(n)
	return d.data[d.pos-int(n) : d.pos]
}

var zeros [8]byte

func (d *decoder) fixed(n uint64) []byte {
	if s := d.take(n); s != "" {
		return Bytes(s)
	}
	return zeros[:]
}

// fail skips the remaining data, so that decoding runs out harmlessly.
func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.pos = len(d.data)
}

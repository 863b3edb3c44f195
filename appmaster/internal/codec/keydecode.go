package codec

import (
	"math"
	"strings"
	"time"
	"unsafe"
)

// Decode sets *key from bytes that this codec made, and that will not change: the key's
// strings may be substrings of them.
func (k *Key[K]) Decode(data string, key *K) {
	for i := range k.fields {
		data = k.fields[i].decode(data, unsafe.Pointer(key))
	}
}

func (f *keyField) decode(data string, base unsafe.Pointer) (rest string) {
	at := unsafe.Add(base, f.offset)
	switch f.kind {
	case keyUnsigned:
		store(at, f.size, f.number(data, f.width))
	case keySigned:
		store(at, f.size, f.number(data, f.width)-1<<(8*f.width-1))
	case keyFloat:
		if x := unorderFloat(f.number(data, 8)); f.size == 4 {
			*(*float32)(at) = float32(x)
		} else {
			*(*float64)(at) = x
		}
	case keyString:
		*(*string)(at), rest = f.text(data)
		return rest
	case keyTime:
		*(*time.Time)(at) = time.Unix(int64(f.number(data, 8)^signBit), int64(f.number(data[8:], 4))).UTC()
		return data[12:]
	case keyMarshaler:
		text, rest := f.text(data)
		if err := f.marshaler.unmarshal(at, []byte(text)); err != nil {
			panic(&Error{err})
		}
		return rest
	}
	return data[f.width:]
}

func (f *keyField) number(data string, width int) (n uint64) {
	if width == 8 && f.mask == 0 {
		return be.Uint64(Bytes(data))
	}
	for i := range width {
		n = n<<8 | uint64(data[i]^f.mask)
	}
	return n
}

func (f *keyField) text(data string) (text, rest string) {
	if f.bare {
		return data, ""
	}
	if end := strings.IndexByte(data, 0); f.mask == 0 && data[end+1] == 1 {
		return data[:end], data[end+2:]
	}
	plain := make([]byte, 0, strings.IndexByte(data, f.mask))
	for i := 0; ; i++ {
		b := data[i] ^ f.mask
		if b == 0 {
			if i++; data[i]^f.mask == 1 {
				return String(plain), data[i+1:]
			}
		}
		plain = append(plain, b)
	}
}

func unorderFloat(n uint64) float64 {
	switch {
	case n == 0:
		return math.NaN()
	case n&signBit == 0:
		return math.Float64frombits(^n)
	default:
		return math.Float64frombits(n ^ signBit)
	}
}

func store(at unsafe.Pointer, size uintptr, n uint64) {
	switch size {
	case 8:
		*(*uint64)(at) = n
	case 4:
		*(*uint32)(at) = uint32(n)
	case 2:
		*(*uint16)(at) = uint16(n)
	default:
		*(*uint8)(at) = uint8(n)
	}
}

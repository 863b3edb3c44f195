package parquet

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"time"
	"unsafe"

	"github.com/google/uuid"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// setter stores a value that is not null.
type setter func(place unsafe.Pointer, v *pq.Value) error

func assign[V any](get func(*pq.Value) V) setter {
	return func(place unsafe.Pointer, v *pq.Value) error {
		*(*V)(place) = get(v)
		return nil
	}
}

// arena copies strings out of pages, which the library reuses, into chunks that never change.
type arena struct{ free []byte }

const arenaSize = 64 << 10

func (a *arena) copy(data []byte) []byte {
	if len(data) > len(a.free) {
		a.free = make([]byte, max(arenaSize, len(data)))
	}
	n := copy(a.free, data)
	data, a.free = a.free[:n:n], a.free[n:]
	return data
}

// setterFor returns nil unless the type can hold what the column means.
func setterFor(t reflect.Type, column pq.Type, text *arena) setter {
	switch logical := logicalOf(column).(type) {
	case *format.NullType:
		return func(unsafe.Pointer, *pq.Value) error { return nil }
	case *format.DecimalType:
		return decimalSetter(t, column.Kind(), int(logical.Scale))
	case *format.UUIDType:
		if t.Kind() == reflect.String {
			return assign(func(v *pq.Value) string { return uuid.UUID(v.ByteArray()).String() })
		}
	}
	if t == timeType {
		return timeSetter(column)
	}
	switch column.Kind() {
	case pq.Boolean:
		if t.Kind() == reflect.Bool {
			return assign((*pq.Value).Boolean)
		}
	case pq.Int32, pq.Int64:
		return integerSetter(t, column)
	case pq.Float:
		return floatSetter(t, func(v *pq.Value) float64 { return float64(v.Float()) })
	case pq.Double:
		return floatSetter(t, (*pq.Value).Double)
	case pq.ByteArray, pq.FixedLenByteArray:
		return bytesSetter(t, column, text)
	}
	return nil
}

func bytesSetter(t reflect.Type, column pq.Type, text *arena) setter {
	switch {
	case t.Kind() == reflect.String:
		return assign(func(v *pq.Value) string {
			data := text.copy(v.ByteArray())
			return unsafe.String(unsafe.SliceData(data), len(data))
		})
	case isBytes(t) && t.Kind() == reflect.Slice:
		return assign(func(v *pq.Value) []byte { return text.copy(v.ByteArray()) })
	case isBytes(t) && column.Kind() == pq.FixedLenByteArray && column.Length() == t.Len():
		size := t.Len()
		return func(place unsafe.Pointer, v *pq.Value) error {
			copy(unsafe.Slice((*byte)(place), size), v.ByteArray())
			return nil
		}
	}
	return nil
}

func floatSetter(t reflect.Type, get func(*pq.Value) float64) setter {
	switch t.Kind() {
	case reflect.Float64:
		return assign(get)
	case reflect.Float32:
		return assign(func(v *pq.Value) float32 { return float32(get(v)) })
	}
	return nil
}

// source is how an integer column stores its values.
type source struct{ narrow, unsigned bool }

// get returns an unsigned 64-bit value as its bits.
func (s source) get(v *pq.Value) int64 {
	switch {
	case !s.narrow:
		return v.Int64()
	case s.unsigned:
		return int64(v.Uint32())
	}
	return int64(v.Int32())
}

func integerSetter(t reflect.Type, column pq.Type) setter {
	s := source{narrow: column.Kind() == pq.Int32}
	switch logical := logicalOf(column).(type) {
	case *format.IntType:
		s.unsigned = !logical.IsSigned
	case *format.TimeType:
		if t == durationType {
			unit := logical.Unit.Value.Duration()
			return assign(func(v *pq.Value) time.Duration { return time.Duration(s.get(v)) * unit })
		}
	}
	return s.setter(t)
}

func (s source) setter(t reflect.Type) setter {
	if fit := integerFits[t.Kind()]; fit != nil {
		return fit(s)
	}
	if s.unsigned {
		return floatSetter(t, func(v *pq.Value) float64 { return float64(uint64(s.get(v))) })
	}
	return floatSetter(t, func(v *pq.Value) float64 { return float64(s.get(v)) })
}

var integerFits = map[reflect.Kind]func(source) setter{
	reflect.Int: fit[int], reflect.Int8: fit[int8], reflect.Int16: fit[int16], reflect.Int32: fit[int32], reflect.Int64: fit[int64],
	reflect.Uint: fit[uint], reflect.Uint8: fit[uint8], reflect.Uint16: fit[uint16], reflect.Uint32: fit[uint32], reflect.Uint64: fit[uint64],
}

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

func fit[V integer](s source) setter {
	return func(place unsafe.Pointer, v *pq.Value) error {
		n := s.get(v)
		if *(*V)(place) = V(n); int64(V(n)) == n && (V(n) < 0) == (n < 0 && !s.unsigned) {
			return nil
		}
		if s.unsigned {
			return fmt.Errorf("%d does not fit in %T", uint64(n), V(n))
		}
		return fmt.Errorf("%d does not fit in %T", n, V(n))
	}
}

const (
	secondsPerDay = 24 * 60 * 60
	// julianEpoch is the Julian day of 1970-01-01, from which INT96 times count.
	julianEpoch = 2_440_588
)

func timeSetter(column pq.Type) setter {
	switch logical := logicalOf(column).(type) {
	case *format.DateType:
		return assign(func(v *pq.Value) time.Time { return time.Unix(int64(v.Int32())*secondsPerDay, 0).UTC() })
	case *format.TimestampType:
		unit := int64(logical.Unit.Value.Duration())
		perSecond := int64(time.Second) / unit
		return assign(func(v *pq.Value) time.Time { return time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*unit).UTC() })
	}
	if column.Kind() != pq.Int96 {
		return nil
	}
	return assign(func(v *pq.Value) time.Time {
		words := v.Int96()
		return time.Unix((int64(words[2])-julianEpoch)*secondsPerDay, int64(words[1])<<32|int64(words[0])).UTC()
	})
}

// maxScale is that of the widest decimals in use, of 256 bits.
const maxScale = 76

// decimalSetter gives a string the exact digits, and a float the nearest value.
func decimalSetter(t reflect.Type, kind pq.Kind, scale int) setter {
	if scale < 0 || scale > maxScale {
		return nil
	}
	small, s := kind == pq.Int32 || kind == pq.Int64, source{narrow: kind == pq.Int32}
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	unscaled := func(v *pq.Value) *big.Int {
		if small {
			return big.NewInt(s.get(v))
		}
		data := v.ByteArray()
		n := new(big.Int).SetBytes(data)
		if len(data) > 0 && data[0] >= 0x80 { // two's complement
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		return n
	}
	digits := func(v *pq.Value) string { return new(big.Rat).SetFrac(unscaled(v), power).FloatString(scale) }
	switch fit := integerFits[t.Kind()]; {
	case t.Kind() == reflect.String:
		return assign(digits)
	case fit != nil && scale == 0:
		set := fit(source{})
		return func(place unsafe.Pointer, v *pq.Value) error {
			n := unscaled(v)
			if !n.IsInt64() {
				return fmt.Errorf("%v does not fit in %v", n, t)
			}
			whole := pq.Int64Value(n.Int64())
			return set(place, &whole)
		}
	}
	divisor := math.Pow10(scale)
	return floatSetter(t, func(v *pq.Value) float64 {
		// Dividing rounds correctly while both numbers are exact as floats.
		if n := s.get(v); small && scale <= 22 && n > -1<<53 && n < 1<<53 {
			return float64(n) / divisor
		}
		x, _ := strconv.ParseFloat(digits(v), 64)
		return x
	})
}

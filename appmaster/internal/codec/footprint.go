package codec

import "reflect"

// Detach replaces values by deep copies that lie close together, so that they share no
// memory with the originals and keep none of it alive. It returns about how many bytes
// the copies point to.
func (d *Decoder[T]) Detach(values []T) (bytes int64, err error) {
	const chunkSize = 64 << 10
	bytes = -d.allocated
	for len(values) > 0 && err == nil {
		n := 0
		for d.scratch = d.scratch[:0]; n < len(values) && len(d.scratch) < chunkSize; n++ {
			d.scratch = d.codec.Append(d.scratch, &values[n])
		}
		data := String(d.scratch)
		if d.codec.strings {
			data = string(d.scratch)
			bytes += int64(len(data))
		}
		_, err = d.Decode(data, values[:n])
		values = values[n:]
	}
	return bytes + d.allocated, err
}

// Footprint estimates the bytes that the average record of a batch takes, with what it
// points to. It looks at a few records only, and T need not be encodable.
func Footprint[T any](batch []T) int64 {
	if len(batch) == 0 {
		return 0
	}
	steps := 400
	return elements(reflect.ValueOf(batch), &steps) / int64(len(batch))
}

// elements extrapolates from the first, middle and last of a slice or array.
func elements(v reflect.Value, steps *int) int64 {
	n := v.Len()
	total := int64(n) * int64(v.Type().Elem().Size())
	if n > 0 {
		total += int64(n) * (beyond(v.Index(0), steps) + beyond(v.Index(n/2), steps) + beyond(v.Index(n-1), steps)) / 3
	}
	return total
}

// beyond counts the bytes that v points to.
func beyond(v reflect.Value, steps *int) (total int64) {
	if v.Kind() == reflect.String {
		return int64(v.Len())
	}
	if v.Kind() < reflect.Array || *steps == 0 {
		return 0
	}
	*steps--
	switch v.Kind() {
	case reflect.Slice:
		return elements(v, steps)
	case reflect.Array:
		return elements(v, steps) - int64(v.Type().Size())
	case reflect.Struct:
		for i := range v.NumField() {
			total += beyond(v.Field(i), steps)
		}
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return int64(v.Elem().Type().Size()) + beyond(v.Elem(), steps)
		}
	case reflect.Map:
		return entries(v, steps)
	default:
	}
	return total
}

// entries looks at all of a map: a sample would differ from run to run, and so would the
// records at which a task spills.
func entries(m reflect.Value, steps *int) int64 {
	key, value := m.Type().Key(), m.Type().Elem()
	total := 2 * int64(m.Len()) * int64(key.Size()+value.Size())
	if m.Len() == 0 || key.Kind() < reflect.Array && value.Kind() < reflect.Array {
		return total
	}
	share := *steps / m.Len()
	if *steps > 100 {
		share = max(share, 4) // enough for an outer map to see into its values
	}
	for entry := m.MapRange(); entry.Next(); {
		left := share
		total += beyond(entry.Key(), &left) + beyond(entry.Value(), &left)
	}
	*steps /= 2
	return total
}

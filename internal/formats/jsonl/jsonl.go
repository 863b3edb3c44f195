// Package jsonl reads and writes JSON Lines.
package jsonl

import (
	"bytes"
	"encoding"
	standard "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/segmentio/encoding/json"

	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

const (
	// maxDepth is the nesting that encoding/json allows.
	maxDepth = 10_000
	// wrappingDigits is the length of 2 to the power of 64.
	wrappingDigits = 20
)

// Read emits the records of a piece, reusing batch. Blank lines are passed over.
func Read[T any](f *text.File, batch []T, emit func([]T) error) error {
	kind := reflect.TypeFor[T]().Kind()
	nullable := kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice || kind == reflect.Interface
	n := 0
	err := f.Runs(func(run string, offset int64) (err error) {
		end := offset + int64(len(run))
		for run != "" && err == nil {
			var line string
			offset := end - int64(len(run))
			line, run = text.CutLine(run)
			value := strings.Trim(line, " \t\r")
			if value == "" {
				continue
			}
			if fault := decode(value, &batch[n], nullable); fault != nil {
				err = f.Malformed(offset, line, fault)
			} else if n++; n == len(batch) {
				n, err = 0, emit(batch)
			}
		}
		return err
	})
	if err != nil || n == 0 {
		return err
	}
	return emit(batch[:n])
}

func decode[T any](value string, record *T, nullable bool) error {
	if !utf8.ValidString(value) {
		return errors.New("the line is not UTF-8")
	}
	if value == "null" && !nullable {
		return fmt.Errorf("null is no %T", *record)
	}
	var zero T
	*record = zero
	data := unsafe.Slice(unsafe.StringData(value), len(value))
	// The fast decoder words its errors poorly, so the standard one has the last word.
	if withinFastLimits(value) {
		if rest, err := json.Parse(data, record, json.DontCopyString); err == nil && len(rest) == 0 {
			return nil
		}
		*record = zero
	}
	err := standard.Unmarshal(data, record)
	if err != nil && (value[0] == '[' || value == "{") {
		return fmt.Errorf("%w; JSON Lines has one whole record on each line, and jq -c '.[]' makes that of an array", err)
	}
	return err
}

// withinFastLimits keeps from the fast decoder what it gets wrong: it has no limit on depth,
// and lets some integers past 64 bits wrap around.
func withinFastLimits(value string) bool {
	if len(value) >= maxDepth && strings.Count(value, "[")+strings.Count(value, "{") >= maxDepth {
		return false
	}
	isDigit := func(i int) bool { return i >= 0 && i < len(value) && value[i]-'0' < 10 }
	for probe := wrappingDigits - 1; probe < len(value); probe += wrappingDigits {
		start, end := probe, probe
		for isDigit(end) {
			end++
		}
		for end > probe && isDigit(start-1) {
			start--
		}
		if end-start >= wrappingDigits {
			return false
		}
	}
	return true
}

// Append appends a line for each record.
func Append[T any](buffer []byte, records []T) (_ []byte, err error) {
	for i := range records {
		start := len(buffer)
		if buffer, err = json.Append(buffer, &records[i], json.SortMapKeys); err != nil {
			return nil, err
		}
		if line := buffer[start:]; replacesBytes(line) {
			return nil, fmt.Errorf("a string is not UTF-8, which JSON cannot hold, in %.100s", line)
		}
		buffer = append(buffer, '\n')
	}
	return buffer, nil
}

// replacesBytes finds the escape that the encoder writes only in place of invalid bytes.
func replacesBytes(line []byte) bool {
	const escape = `\ufffd`
	return bytes.Contains(line, []byte(escape)) && bytes.Contains(bytes.ReplaceAll(line, []byte(`\\`), nil), []byte(escape))
}

// Lossless returns text that JSON can hold: s itself, or a Go literal if s is not UTF-8.
func Lossless(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strconv.Quote(s)
}

// Check refuses a type with a field that JSON would drop in silence or cannot hold.
func Check[T any]() error {
	t := reflect.TypeFor[T]()
	return check(t, t.String(), map[reflect.Type]bool{})
}

var ownEncodings = []reflect.Type{
	reflect.TypeFor[standard.Marshaler](), reflect.TypeFor[standard.Unmarshaler](),
	reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](),
}

func check(t reflect.Type, name string, seen map[reflect.Type]bool) error {
	for _, own := range ownEncodings {
		if seen[t] || reflect.PointerTo(t).Implements(own) {
			return nil
		}
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return check(t.Elem(), name, seen)
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("%s has type %v, which JSON cannot hold", name, t)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("json") == "-" || field.Name == "_" {
				continue
			}
			if !field.IsExported() && !field.Anonymous {
				return fmt.Errorf("%s.%s is unexported: export it, or tag it `json:\"-\"`", name, field.Name)
			}
			if err := check(field.Type, name+"."+field.Name, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

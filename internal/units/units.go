// Package units reads and prints sizes. Every unit is binary: 1k, 1KB and 1KiB are all 1,024 bytes.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Sizes in bytes.
const (
	KiB = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

const prefixes = "KMGTP"

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([KMGTP])(?:I?B|I)?|(B))?$`)

// ParseSize reads a size such as 512m, 1.5g or 2GiB. Any size but 0 needs a unit, since
// other systems take a bare number as bytes, as megabytes or as either.
func ParseSize(text string) (int64, error) {
	match := sizePattern.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size such as 512m or 2g", text)
	}
	bytes, err := strconv.ParseFloat(match[1], 64)
	if prefix := match[2]; prefix != "" {
		bytes = math.Ldexp(bytes, 10*(strings.Index(prefixes, prefix)+1))
	} else if match[3] == "" && bytes != 0 {
		return 0, fmt.Errorf("size %q needs a unit, as in %sm or %[2]sg", text, match[1])
	}
	if err != nil || bytes >= math.MaxInt64 {
		return 0, fmt.Errorf("size %q is too large", text)
	}
	return int64(bytes), nil
}

// FormatSize prints a size for people, to two decimals at most, as in "512 MiB" or "1.5 GiB".
func FormatSize(bytes int64) string {
	value, unit := float64(bytes), "B"
	for _, prefix := range prefixes {
		if math.Abs(value) < 1024 {
			break
		}
		value, unit = value/1024, string(prefix)+"iB"
	}
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64) + " " + unit
}

// FormatPercent prints a fraction to two decimals of a percent at most, as in "33.33%".
func FormatPercent(fraction float64) string {
	return strconv.FormatFloat(math.Round(fraction*1e4)/100, 'f', -1, 64) + "%"
}

// Size is a number of bytes that serves as a flag value and as a field in YAML or JSON.
type Size int64

// String prints s exactly, in a form that Set reads back, as in "512m".
func (s Size) String() string {
	if s == 0 {
		return "0"
	}
	unit := "b"
	for _, prefix := range strings.ToLower(prefixes) {
		if s%1024 != 0 {
			break
		}
		s, unit = s/1024, string(prefix)
	}
	return strconv.FormatInt(int64(s), 10) + unit
}

// Set implements flag.Value.
func (s *Size) Set(text string) error {
	bytes, err := ParseSize(text)
	if err == nil {
		*s = Size(bytes)
	}
	return err
}

// Type names the value in a command's help.
func (*Size) Type() string { return "size" }

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error { return s.Set(string(text)) }

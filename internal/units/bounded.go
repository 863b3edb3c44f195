package units

import (
	"fmt"
	"strconv"
	"time"
)

// CountFrom returns a parser of whole numbers that are at least least.
func CountFrom(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || int(n) < least {
			return 0, fmt.Errorf("want a whole number, at least %d, not %q", least, text)
		}
		return int(n), nil
	}
}

// DurationFrom returns a parser of durations that are at least least.
func DurationFrom(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil {
			return 0, fmt.Errorf("want a duration such as 30s or 5m, not %q", text)
		}
		if d < least {
			return 0, fmt.Errorf("want at least %s, not %q", least, text)
		}
		return d, nil
	}
}

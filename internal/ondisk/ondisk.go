// Package ondisk versions what Bobbin stores, so that a newer format is refused by name
// and never misread.
package ondisk

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
)

// NewerError reports stored data that only a later version can read.
type NewerError struct {
	What         string
	Found, Known uint64
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("%s has format %d, and this bobbin reads up to %d: upgrade it", e.What, e.Found, e.Known)
}

// Check returns a NewerError if found is past known.
func Check(what string, found, known uint64) error {
	if found > known {
		return &NewerError{what, found, known}
	}
	return nil
}

// IsNewer reports whether err is, or wraps, a NewerError.
func IsNewer(err error) bool { return errors.As(err, new(*NewerError)) }

type document[T any] struct {
	Version uint64 `json:"version"`
	Content T      `json:"content"`
}

// Encode returns a value as JSON, under a version.
func Encode[T any](version uint64, value T) ([]byte, error) {
	return json.MarshalIndent(document[T]{version, value}, "", "  ")
}

// Decode reads what Encode returned. Errors call the data what.
func Decode[T any](what string, version uint64, data []byte) (value T, err error) {
	var outer document[json.RawMessage]
	if err = json.Unmarshal(data, &outer); err == nil {
		if err := Check(what, outer.Version, version); err != nil {
			return value, err
		}
		err = json.Unmarshal(outer.Content, &value)
	}
	if err != nil {
		return value, fmt.Errorf("%s is damaged: %w", what, err)
	}
	return value, nil
}

// Write durably replaces a file with an encoded value.
func Write[T any](path string, version uint64, value T) error {
	data, err := Encode(version, value)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data)
}

// Read loads what Write stored.
func Read[T any](path string, version uint64) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	return Decode[T](path, version, data)
}

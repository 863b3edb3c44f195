// Package exit lets an error carry the code that its process should end with.
package exit

import (
	"cmp"
	"errors"
	"fmt"
)

// Usage is the code for a wrong call.
const Usage = 2

// Error gives its code to Err, and to whatever wraps it.
type Error struct {
	Code int
	Err  error
	// Shown is set if the user has already been told all that Err says.
	Shown bool
}

func (e *Error) Error() string { return fmt.Sprint(cmp.Or(e.Err, fmt.Errorf("exit code %d", e.Code))) }

func (e *Error) Unwrap() error { return e.Err }

// Usagef reports a wrong call.
func Usagef(format string, args ...any) error {
	return &Error{Code: Usage, Err: fmt.Errorf(format, args...)}
}

// Code is 0 for nil and never for an error. It is 1 unless the error carries another.
func Code(err error) int {
	if err == nil {
		return 0
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		return cmp.Or(coded.Code&0xff, 1) // A shell would read 256 as success.
	}
	return 1
}

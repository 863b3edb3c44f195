// Package panics turns a panic into an error that shows where it happened.
package panics

import (
	"fmt"
	"runtime"
	"strings"
)

// mostFrames keeps the error short even after runaway recursion.
const mostFrames = 32

// Error is a recovered panic.
type Error struct {
	Value any
	// Stack runs from where the panic was raised to where Bobbin called the user's code.
	Stack string
}

func (e *Error) Error() string { return fmt.Sprintf("panic: %v%s", e.Value, e.Stack) }

// Catch calls f, and returns an [*Error] if it panics.
func Catch(f func() error) (err error) {
	defer func() {
		if value := recover(); value == exitPanic {
			err = fmt.Errorf("%w%s", ErrExit, stack())
		} else if value != nil {
			err = &Error{value, stack()}
		}
	}()
	return f()
}

func stack() string {
	var text strings.Builder
	usersEnd := 0
	callers := make([]uintptr, mostFrames)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasSuffix(frame.Function, "/panics.Catch") {
			break
		}
		if !strings.HasPrefix(frame.Function, "runtime.") {
			fmt.Fprintf(&text, "\n    %s\n        %s:%d", frame.Function, frame.File, frame.Line)
			if !isCaller(frame) {
				usersEnd = text.Len()
			}
		}
	}
	if usersEnd > 0 {
		return text.String()[:usersEnd]
	}
	return text.String()
}

// isCaller reports whether a frame is of the packages that call users' code.
func isCaller(frame runtime.Frame) bool {
	return strings.HasPrefix(frame.Function, "github.com/bobbin-cluster/bobbin/appmaster") && !strings.HasSuffix(frame.File, "_test.go")
}

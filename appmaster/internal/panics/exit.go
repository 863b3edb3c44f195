package panics

import (
	"errors"
	_ "unsafe" // For go:linkname.
)

// ErrExit is what [Catch] finds, wrapped, when os.Exit(0) is called under [TrapExit].
var ErrExit = errors.New("os.Exit(0) was called")

// exitPanic is how package os words it.
const exitPanic = "unexpected call to os.Exit(0) during test"

// TrapExit makes os.Exit(0) panic until release is called, so that a process cannot claim
// success for work that it has dropped. Other codes exit as ever.
func TrapExit() (release func()) {
	setPanicOnExit0(true)
	return func() { setPanicOnExit0(false) }
}

// This is Go's only hook into os.Exit. It was made for test runners, and its source undertakes to keep it.
//
//go:linkname setPanicOnExit0 internal/testlog.SetPanicOnExit0
func setPanicOnExit0(bool)

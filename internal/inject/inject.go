//go:build !chaos

// Package inject is where a build with the chaos tag bends a daemon's clock and disk. In any
// other build it does nothing.
package inject

import "time"

// Now is the wall clock, for times that are compared between machines.
func Now() time.Time { return time.Now() }

// BeforeLogWrite runs before each write to the raft log.
func BeforeLogWrite() {}

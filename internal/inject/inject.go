//go:build !chaos

package inject

import "time"

// Now is the wall clock, for times that are compared between machines.
func Now() time.Time { return time.Now() }

// BeforeLogWrite runs before each write to the raft log.
func BeforeLogWrite() {}

//go:build chaos

package inject

import (
	"os"
	"time"
)

// The variables that a daemon of the chaos build obeys.
const (
	EnvSkew  = "BOBBIN_CHAOS_SKEW"  // a duration to add to the wall clock
	EnvStall = "BOBBIN_CHAOS_STALL" // a path; while it exists, writes to the raft log hang
)

var skew, _ = time.ParseDuration(os.Getenv(EnvSkew))

// Now is the wall clock, off by the skew.
func Now() time.Time { return time.Now().Add(skew) }

// BeforeLogWrite waits out a stall.
func BeforeLogWrite() {
	for {
		if _, err := os.Stat(os.Getenv(EnvStall)); err != nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

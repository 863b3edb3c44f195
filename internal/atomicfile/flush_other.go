//go:build !linux

package atomicfile

import "os"

// These are hints, for which there is no system call here.
func startFlush(*os.File, int64, int64) {}
func uncache(*os.File, int64)           {}

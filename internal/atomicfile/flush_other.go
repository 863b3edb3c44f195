//go:build !linux

package atomicfile

import "os"

// startFlush has no system call here, so Sync does all the work.
func startFlush(*os.File, int64, int64) {}

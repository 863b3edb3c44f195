// Package version says which build of Bobbin this is.
package version

import (
	"runtime/debug"
	"strings"
)

// number is set by the linker, in a package's binary.
var number string

// Number is the release's, or else what Go knows of the commit.
func Number() string {
	if number != "" {
		return number
	}
	if build, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(build.Main.Version, "v") {
		return build.Main.Version[1:]
	}
	return "devel"
}

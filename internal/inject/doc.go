// Package inject is where a build with the chaos tag bends a daemon's clock and disk. In any
// other build it does nothing.
package inject

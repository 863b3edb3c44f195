// Package packaging holds what `make dist` puts into the packages, and the tests that install them.
package packaging

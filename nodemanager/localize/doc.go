// Package localize puts the files that a container asks for into its folder. Each is fetched
// and verified once per user, however many containers ask, and kept in a bounded cache.
package localize

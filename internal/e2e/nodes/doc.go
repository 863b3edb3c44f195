// Package nodes holds the tests of what a node manager promises, through the built binary. Run
// by root, each covers a daemon that is root, one that is an ordinary user, and one that is a
// user with a delegated cgroup. Run by anyone else, each covers a daemon of that account.
package nodes

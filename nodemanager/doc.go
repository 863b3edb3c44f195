// Package nodemanager is the daemon that runs on each machine of a cluster. It registers with
// the resource manager, starts containers for whoever holds a token, and reports their exits.
// Containers do not depend on it: it can be killed or upgraded, and then adopts them.
//
// It runs on Linux 5.7 or later. A binary that imports it also serves as its own helpers: the
// supervisor of each container, and the process that reads a user's URLs.
package nodemanager

// Package bobbin carries the source of the library that jobs are built on, for `bobbin new`
// to hand out. Jobs themselves begin at [github.com/bobbin-cluster/bobbin/appmaster].
package bobbin

import "embed"

// Source holds this module's go.mod and go.sum, and every package that a job may import.
//
//go:embed go.mod go.sum appmaster clustermanager internal resourcemanager/api resourcemanager/client
var Source embed.FS

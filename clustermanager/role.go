package clustermanager

import (
	"context"
	"sync"
)

// One program plays every part of an application. These variables tell it which.
const (
	// EnvRole is empty for the process that a user starts.
	EnvRole = "BOBBIN_ROLE"
	// EnvConfig holds the application's [Config] as JSON.
	EnvConfig = "BOBBIN_CONFIG"
)

// EnvBinary holds the path of the bobbin binary, which submit sets.
const EnvBinary = "BOBBIN_BIN"

// The roles that every program has.
const (
	// RoleDriver is a driver that a cluster has started, in cluster mode.
	RoleDriver   = "driver"
	RoleExecutor = "executor"
)

// Role is the main function of a process. Its context ends on SIGINT or SIGTERM.
type Role func(context.Context) error

var roles sync.Map

// RegisterRole adds a part for the program to play when EnvRole names it, such as a
// manager's own application master. Call it from an init function.
func RegisterRole(name string, role Role) {
	if _, taken := roles.LoadOrStore(name, role); taken {
		panic("clustermanager: two roles are named " + name)
	}
}

// FindRole returns a registered role, or nil.
func FindRole(name string) Role {
	value, _ := roles.Load(name)
	role, _ := value.(Role)
	return role
}

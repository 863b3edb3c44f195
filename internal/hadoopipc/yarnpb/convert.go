// Package yarnpb holds YARN's messages, and converts what both daemons need between them and Bobbin's.
package yarnpb

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// The names of YARN's protocols.
const (
	ClientProtocol    = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
	MasterProtocol    = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
	ContainerProtocol = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"
)

// The kinds of YARN's tokens.
const (
	UserTokenKind      = "RM_DELEGATION_TOKEN"
	MasterTokenKind    = "YARN_AM_RM_TOKEN" //nolint:gosec // It is only a name.
	NodeTokenKind      = "NMToken"
	ContainerTokenKind = "ContainerToken"
)

// Exceptions is the Java package of YARN's exceptions. Clients branch on the class.
const Exceptions = "org.apache.hadoop.yarn.exceptions."

// YARN's names for resources.
const (
	MemoryName = "memory-mb"
	CoresName  = "vcores"
	// builtInPrefix marks those that YARN itself defines, such as yarn.io/gpu.
	builtInPrefix = "yarn.io/"
)

const epochShift = 40

// NewApplicationID converts an id.
func NewApplicationID(id api.ApplicationID) *ApplicationID {
	return &ApplicationID{Number: new(int32(id.Number)), Cluster: &id.Cluster}
}

// Native converts the id back.
func (x *ApplicationID) Native() api.ApplicationID {
	return api.ApplicationID{Cluster: x.GetCluster(), Number: uint32(x.GetNumber())}
}

// NewAttemptID converts an id.
func NewAttemptID(id api.AttemptID) *AttemptID {
	return &AttemptID{Application: NewApplicationID(id.Application), Number: new(int32(id.Number))}
}

// Native converts the id back.
func (x *AttemptID) Native() api.AttemptID {
	return api.AttemptID{Application: x.GetApplication().Native(), Number: uint32(x.GetNumber())}
}

// NewContainerID converts the text of an id. It returns nil for other text, such as none.
func NewContainerID(text string) *ContainerID {
	id, err := api.ParseContainerID(text)
	if err != nil {
		return nil
	}
	return &ContainerID{Attempt: NewAttemptID(id.Attempt), Number: new(int64(id.Epoch)<<epochShift | int64(id.Number))}
}

// Native converts the id back.
func (x *ContainerID) Native() api.ContainerID {
	return api.ContainerID{Attempt: x.GetAttempt().Native(), Epoch: uint32(x.GetNumber() >> epochShift), Number: uint32(x.GetNumber())}
}

// NewNodeID converts a host:port.
func NewNodeID(address string) *NodeID {
	host, digits, _ := net.SplitHostPort(address)
	port, _ := strconv.ParseInt(digits, 10, 32)
	return &NodeID{Host: &host, Port: new(int32(port))}
}

// Address is the inverse of NewNodeID.
func (x *NodeID) Address() string {
	return net.JoinHostPort(x.GetHost(), strconv.Itoa(int(x.GetPort())))
}

// NewPriority wraps a number.
func NewPriority(value int32) *Priority { return &Priority{Value: &value} }

// NewResource converts a size. A part of a MiB is dropped.
func NewResource(r *api.Resources) *Resource {
	resource := &Resource{MemoryMib: new(r.GetMemoryBytes() / units.MiB), Cores: new(int32(r.GetCores()))}
	for _, name := range slices.Sorted(maps.Keys(r.GetNamed())) {
		resource.Amounts = append(resource.Amounts, &Resource_Amount{Name: new(ResourceName(name)), Value: new(r.GetNamed()[name]), Unit: new("")})
	}
	return resource
}

// ResourceName is YARN's name for a named resource.
func ResourceName(native string) string {
	if native == "gpu" || native == "fpga" {
		return builtInPrefix + native
	}
	return native
}

// Native converts the size back. An absurd amount stays absurd, for Validate to refuse.
func (x *Resource) Native() *api.Resources {
	mib := max(-1, min(x.GetMemoryMib(), api.MaxResourceAmount/units.MiB+1))
	r := api.NewResources(int64(x.GetCores()), mib*units.MiB)
	for _, amount := range x.GetAmounts() {
		if name := amount.GetName(); name != MemoryName && name != CoresName && amount.GetValue() != 0 {
			if r.Named == nil {
				r.Named = map[string]int64{}
			}
			r.Named[strings.TrimPrefix(name, builtInPrefix)] = amount.GetValue()
		}
	}
	return r
}

// YARN's exit statuses, other than a program's own.
const (
	exitNone        = -1000
	exitAborted     = -100
	exitDisksFailed = -101
	exitPreempted   = -102
	exitMemory      = -104
	exitStopped     = -105
	exitAppEnded    = -107
)

// StoppedByMaster is the diagnostics of a container that its master stopped on its node, which
// YARN tells from one that the master gave back to the resource manager.
const StoppedByMaster = "stopped by its application master"

// ExitStatus is YARN's number for how a container ended, or for one that has not (nil).
// Frameworks decide by it whether the job is to blame.
func ExitStatus(exit *api.Exit) int32 {
	if exit == nil {
		return exitNone
	}
	switch exit.GetCause() {
	case api.ExitCause_EXIT_CAUSE_EXITED:
		return exit.GetCode()
	case api.ExitCause_EXIT_CAUSE_LAUNCH_FAILED:
		return exitNone
	case api.ExitCause_EXIT_CAUSE_MEMORY_LIMIT:
		return exitMemory
	case api.ExitCause_EXIT_CAUSE_RELEASED:
		if strings.HasPrefix(exit.GetDiagnostics(), StoppedByMaster) {
			return exitStopped
		}
		return exitAborted
	case api.ExitCause_EXIT_CAUSE_KILLED:
		return exitAppEnded
	case api.ExitCause_EXIT_CAUSE_PREEMPTED:
		return exitPreempted
	case api.ExitCause_EXIT_CAUSE_NODE_FAULT:
		return exitDisksFailed
	default:
		return exitAborted
	}
}

// NewContainerStatus describes a container that has ended or, with a nil exit, runs.
func NewContainerStatus(id string, exit *api.Exit) *ContainerStatus {
	state, step := ContainerState_CONTAINER_RUNNING, ContainerStatus_RUNNING
	if exit != nil {
		state, step = ContainerState_CONTAINER_COMPLETE, ContainerStatus_DONE
	}
	return &ContainerStatus{Id: NewContainerID(id), State: &state, Step: &step, Diagnostics: new(exit.GetDiagnostics()), ExitStatus: new(ExitStatus(exit))}
}

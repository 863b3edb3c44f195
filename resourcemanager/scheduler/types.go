package scheduler

import (
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Bounds on what one application may ask for.
const (
	MaxAsks     = 1024
	MaxAskCount = 1 << 20
	maxGang     = 4096
)

// AppID names an application. Ids rise in the order of submission.
type AppID uint64

// ContainerID names a container. Seq rises through all attempts of the application.
type ContainerID struct {
	App AppID
	Seq uint64
}

// Node is a machine that runs containers.
type Node struct {
	ID, Host, Rack string
	Labels         []string
	Capacity       *api.Resources
	// Closed keeps new containers off a node that is draining, unhealthy or out of touch.
	Closed bool
}

// Application is a consumer of containers.
type Application struct {
	ID AppID
	// Name is what explanations call it, such as its id in YARN's form.
	Name string
	User string
	// Groups are the user's. Only Admit reads them.
	Groups []string
	// Queue is a full name, as Admit returns it.
	Queue string
	// Priority orders applications within a queue, highest first.
	Priority  int32
	Submitted time.Time
	// Master is the size of the master's container, or nil if the master is unmanaged.
	Master *api.Resources
	// Executor is the size of the other containers, if known. Masters leave room for one.
	Executor *api.Resources
	// Labels must all be on any node that runs a container of the application, and MasterLabels
	// too on the one that runs its master.
	Labels, MasterLabels []string
	// StartDeadline bounds the wait for a first container, and Lifetime the whole run. Both
	// count from Submitted. Zero means the queue's limit, which also caps any other value.
	StartDeadline, Lifetime time.Duration
	// LastSeq is the highest Seq granted to it so far, and zero if it never had a container.
	LastSeq uint64
}

// Ask is an open request for containers of one kind.
type Ask struct {
	// ID tells an application's asks apart. Lower ids are served first.
	ID uint64
	// Count is how many are still wanted. Each placement takes one off.
	Count int
	Size  *api.Resources
	// Labels must all be on the node.
	Labels []string
	// Nodes (ids or hosts) are tried first, then Racks and the racks of those nodes, then any node.
	Nodes, Racks []string
	// Strict allows only the Nodes and Racks named.
	Strict bool
	// Excluded nodes (ids or hosts) are never used.
	Excluded []string
	// Gang places all Count containers in one round, or none.
	Gang bool
	// Strategy overrides the queue's.
	Strategy Strategy
}

// Strategy chooses among the nodes that have room.
type Strategy string

// The strategies. The empty one stands for the queue's.
const (
	Spread Strategy = "spread"
	Pack   Strategy = "pack"
)

// Placement is a container on a node.
type Placement struct {
	ID   ContainerID
	Node string
	// Size is shared and must not be changed.
	Size   *api.Resources
	Master bool
	// Ask is the id of the ask that this answers, unless it is a master.
	Ask uint64
}

// Preemption takes a container back.
type Preemption struct {
	ID       ContainerID
	Deadline time.Time
	Reason   string
}

// Eviction ends an application: its time is up, or its queue is gone.
type Eviction struct {
	App    AppID
	Reason string
}

// Round is what one call of Schedule decided.
type Round struct {
	// Placements are already charged to their nodes and queues.
	Placements []Placement
	// Notices announce Kills, which follow at the deadline unless the room is found elsewhere.
	// A killed container stays charged until Release.
	Notices, Kills []Preemption
	// Evictions name applications that must be killed. Each is named once.
	Evictions []Eviction
	// Wake is when to call Schedule again if nothing happens before, and zero for never.
	Wake time.Time
}

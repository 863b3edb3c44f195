package graph

import "fmt"

// Instance numbers one evaluation of a registered function within a driver.
// Shuffle files and cached partitions live until their instance is released.
type Instance uint32

// ID names a node or a shuffle alike on the driver and on executors. Jobs whose
// graphs hold the same ID share its map outputs or cached partitions.
type ID uint64

// NewID returns the ID of the ordinal-th thing that an instance built.
func NewID(instance Instance, ordinal uint32) ID { return ID(instance)<<32 | ID(ordinal) }

// Instance returns the instance that built the node or shuffle.
func (id ID) Instance() Instance { return Instance(id >> 32) }

func (id ID) String() string { return fmt.Sprintf("%d.%d", id.Instance(), uint32(id)) }

// Node is one step of a computation, as much of it as scheduling needs.
type Node struct {
	ID         ID
	Name       string
	Partitions int

	// Narrow parents are computed within this node's tasks.
	Narrow []Narrow
	// Reads are the shuffles that must be complete before this node's tasks start.
	Reads []Read

	// Hosts, if set, names the hosts that hold a partition's input.
	Hosts func(partition int) []string
	// Cached nodes keep each partition on the executor that computed it.
	Cached bool
	// Barrier makes the tasks of this node's stage start together and fail together.
	Barrier bool
	// Unrepeatable says that a second run may yield other records, so a stage
	// that loses part of its output must run again in full.
	Unrepeatable bool
	// Needs is what each task holds. A stage takes the largest need among its nodes.
	Needs Needs
}

// Needs is what one task holds while it runs. Zero cores means one.
type Needs struct {
	Cores int
	// MemoryBytes is set aside from the executor's, so that tasks that need much do not meet.
	MemoryBytes int64
	Resources   map[string]int
	// Caps limit how many tasks run at once.
	Caps []Cap
}

// Cap is a limit on tasks at once, which all the stages that name it share.
type Cap struct {
	Name  string
	Tasks int
}

// Narrow is a dependency that needs no shuffle.
type Narrow struct {
	Parent *Node
	// Partitions lists the parent's partitions that one of the child's reads.
	// Nil means the one with the same index.
	Partitions func(partition int) []int
}

// Reads lists the parent's partitions that one of the child's reads.
func (n Narrow) Reads(partition int) []int {
	if n.Partitions == nil {
		return []int{partition}
	}
	return n.Partitions(partition)
}

// Read is a dependency on the output of a shuffle.
type Read struct {
	Shuffle *Shuffle
	Mode    ReadMode
}

// ReadMode says which of a shuffle's partitions a task reads.
type ReadMode int

const (
	// ReadExact tasks read the partition with their own index.
	ReadExact ReadMode = iota
	// ReadMergeable tasks may be given a run of small neighbouring partitions. That
	// happens only in a stage of one-to-one, uncached nodes whose every source is
	// such a read, and then alike for all of them.
	ReadMergeable
	// ReadAll tasks each read the whole shuffle, as for a broadcast.
	ReadAll
)

// Shuffle repartitions a node's records. Each shuffle is one map stage.
type Shuffle struct {
	ID         ID
	Parent     *Node
	Partitions int
	// Write runs on an executor and stores one partition of Parent.
	Write func(*Task) (MapOutput, error)
}

// MapOutput describes what one map task stored.
type MapOutput struct {
	// Sizes holds the bytes in each partition, before compression.
	Sizes []uint64
	// Fingerprint covers which records went to which partition, but not their order.
	Fingerprint uint64
}

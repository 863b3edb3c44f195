// Package container starts, watches, stops and, after a restart, adopts a node's containers.
//
// What happens next to a container is decided by a plain state machine (internal/lifecycle). One
// goroutine per container feeds it events and carries out its effects. Each step is first
// written to the container's journal, from which a new node manager rebuilds the machine.
package container

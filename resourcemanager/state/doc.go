// Package state holds the resource managers' replicated state machines. [Machine] has the
// applications, containers, nodes and queues; [Admin] has the users, keys and artifacts.
//
// The log holds decisions, with their times and numbers, and never the search for them.
// Replicas that are fed the same entries therefore save the same bytes.
package state

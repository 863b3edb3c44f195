// Package simulation runs the cluster's state machines (state, leader, scheduler and container
// lifecycle) over a fake log, clock and network, all driven by one seed. The driver's half is in
// appmaster/internal/simulation.
//
//	go test ./internal/simulation -seeds 100000
//	go test ./internal/simulation -v -run Seeds -first 1234 -seeds 1    replays one, with a trace
package simulation

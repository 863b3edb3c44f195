// Package simulation runs the driver's real DAG scheduler, task scheduler and endpoint
// against simulated executors, on a simulated clock, with faults drawn from one seed.
//
//	go test ./appmaster/internal/simulation -seeds 100000
//	go test ./appmaster/internal/simulation -seed 4711 -v
package simulation

// Package chaos runs jobs on real daemons while it breaks their processes, networks, disks and
// clocks, and checks every answer. Run it with `make test-chaos`, as root. docs/guarantees.md lists the faults.
package chaos

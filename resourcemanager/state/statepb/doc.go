// Package statepb holds the stored forms of the replicated state: log entries and snapshots.
package statepb

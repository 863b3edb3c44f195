package e2e_test

import (
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestMetricsMoveWithAJob(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	await := func(daemon, name string, want float64, labels ...string) {
		t.Helper()
		testcluster.Eventually(t, name+" on "+daemon, func() bool { return c.Metric(daemon, name, labels...) == want })
	}
	await("rm1", "bobbin_raft_leader", 1)
	await("rm1", "bobbin_cluster_capacity_cores", 4)
	commits := c.Metric("rm1", "bobbin_raft_commit_duration_seconds_count")

	finish := holdInPlace(t, c)
	await("rm1", "bobbin_applications", 1, `state="running"`)
	await("rm1", "bobbin_containers", 3)
	await("rm1", "bobbin_cluster_allocated_cores", 3)
	await("rm1", "bobbin_artifacts", 1)
	await("node1", "bobbin_nodemanager_containers", 3)
	if c.Metric("rm1", "bobbin_scheduling_latency_seconds_count") == 0 || c.Metric("rm1", "bobbin_raft_commit_duration_seconds_count") <= commits {
		t.Error("no scheduling or commit was timed")
	}
	for _, daemon := range c.Daemons() {
		if text := c.Metrics(daemon.Name); strings.Contains(text, "faults") || strings.Contains(text, "application_1") {
			t.Errorf("%s shows the application to anyone", daemon.Name)
		}
	}

	finish()
	await("rm1", "bobbin_applications", 1, `state="finished"`)
	await("rm1", "bobbin_cluster_allocated_cores", 0)
	await("node1", "bobbin_nodemanager_containers", 0)
}

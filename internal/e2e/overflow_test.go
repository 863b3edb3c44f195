//go:build linux

package e2e_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// The group-by has 95% of its rows on one key.
func TestTenTimesTheExecutorsMemory(t *testing.T) {
	const mebibytes = 64
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	program := testcluster.Build(t, "internal/e2e/testdata/overflow")
	for _, job := range []string{"sort", "group"} {
		// With no second try, an executor that is killed for its memory fails the job.
		said := c.MustRun("submit", "--num-executors", "1", "--executor-memory", strconv.Itoa(mebibytes)+"m",
			"--conf", "task.max-failures=1", program, job, strconv.Itoa(10*mebibytes))
		if resident, err := strconv.Atoi(strings.Fields(said)[0]); err != nil || resident >= mebibytes<<20 {
			t.Errorf("%s: the executor's peak resident bytes and processor time are %s", job, said)
		}
	}
}

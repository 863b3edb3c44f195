//go:build slurm

package e2e_test

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/internal/testslurm"
)

func TestSlurmRunsCommands(t *testing.T) {
	shell, flags := testcluster.NewShell(t).With(testslurm.Start(t).Env...), []string{"--master", "slurm://batch"}
	checkPipeline(t, shell, flags)
	checkRetry(t, shell, flags)
	checkStream(t, shell, flags, streamMapper, streamReducer, "--reducers", "2")
}

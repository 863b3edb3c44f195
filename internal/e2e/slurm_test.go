//go:build slurm

package e2e_test

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/internal/testslurm"
)

func TestSlurmCountsWords(t *testing.T) {
	slurm := testslurm.Start(t)
	shell := testcluster.NewShell(t).With(slurm.Env...)
	checkWordCount(t, shell, []string{"--master", "slurm://"})
	shell.MustFail("invalid partition", "submit", "--master", "slurm://nowhere", testcluster.Example(t, "noop"), "1")
	testcluster.Eventually(t, "Slurm's queue is empty", slurm.Idle)
}

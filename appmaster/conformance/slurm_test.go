//go:build slurm

package conformance_test

import (
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/conformance"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/internal/testslurm"
)

func TestSlurm(t *testing.T) {
	slurm := testslurm.Start(t)
	for _, variable := range append(slurm.Env, "XDG_STATE_HOME="+t.TempDir()) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	conformance.Run(t, appmaster.Options{Master: "slurm://" + testslurm.Partition})
	testcluster.Eventually(t, "Slurm's queue is empty", slurm.Idle)
}

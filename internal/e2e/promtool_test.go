//go:build promtool

package e2e_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestPromtoolAcceptsEveryDaemonsMetrics(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Managers: 3})
	check := func() {
		for _, daemon := range c.Daemons() {
			command := exec.Command("promtool", "check", "metrics")
			command.Stdin = strings.NewReader(c.Metrics(daemon.Name))
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", daemon.Name, err, output)
			}
		}
	}
	c.MustRun("monitoring-config", "watch")
	if result := c.SpawnProgram("promtool", "check", "config", "watch/prometheus.yml").Wait(); result.Code != 0 {
		t.Error(result)
	}
	finish := holdInPlace(t, c)
	check()
	finish()
	check()
}

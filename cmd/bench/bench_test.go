package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// The figures mean nothing at this size. The test keeps the simulator speaking the managers' protocol.
func TestTheSimulatorIsGrantedContainersBesideAPeer(t *testing.T) {
	if testing.Short() {
		t.Skip("starts daemons")
	}
	var out strings.Builder
	command := newCommand()
	command.SetOut(&out)
	command.SetArgs([]string{
		"grants", "--bin", filepath.Dir(testcluster.Bobbin(t)), "--set", "nodes=10,queues=4,masters=4,containers=20,seconds=1",
		"--peer", `printf 'peer.grants\t7\t/s\n'`,
	})
	if err := command.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`^bobbin\.grants\t[0-9.]+\t/s\nbobbin\.grants\.leader_cpu\t[0-9.]+\tµs\npeer\.grants\t7\t/s\n$`).MatchString(out.String()) {
		t.Errorf("the output is %q", out.String())
	}
}

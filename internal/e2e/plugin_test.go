package e2e_test

import (
	"os/exec"
	"testing"
)

func TestTheExampleClusterManagerConformsFromItsOwnModule(t *testing.T) {
	t.Parallel()
	test := exec.CommandContext(t.Context(), "go", "test", "-count=1", ".")
	test.Dir = "../../docs/examples/processes"
	if out, err := test.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

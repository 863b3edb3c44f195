package e2e_test

import (
	"debug/buildinfo"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestTheDefaultDevClusterRunsAJobWithNoFlags(t *testing.T) {
	t.Parallel()
	shell := testcluster.NewShell(t)
	shell.MustFail("holds no cluster", "dev", "status")
	for _, wrong := range []string{"dev up --managers 2", "dev up --node-memory lots", "dev sideways", "dev status -o xml"} {
		if result := shell.MustFail("", strings.Fields(wrong)...); result.Code != 2 {
			t.Error(wrong, result)
		}
	}
	t.Cleanup(func() { shell.Run("dev", "down") })
	shell.MustFail("unknown flag: --nonsense", "dev", "up", "--node-flag=--nonsense")
	shell.MustRun("dev", "up")
	var before, after []devcluster.Status
	shell.JSON(&before, "dev", "status")
	shell.MustRun("submit", "--deploy-mode", "cluster", "--num-executors", "2", testcluster.Example(t, "noop"), "4")
	shell.MustFail("cannot shrink", "dev", "up", "--nodes", "1")

	shell.MustRun("dev", "up")
	shell.JSON(&after, "dev", "status")
	for i, d := range after {
		if len(after) != 5 || !d.Alive || d.Pid != before[i].Pid {
			t.Fatalf("before: %+v\nafter: %+v", before, after)
		}
	}
	shell.MustRun("dev", "down")
	shell.JSON(&after, "dev", "status")
	for _, d := range after {
		if d.Alive {
			t.Errorf("%s still runs", d.Name)
		}
	}
	shell.MustFail("no cluster profile", "app", "list")
}

// The linter sees direct imports only.
func TestAJobLinksNothingOfTheDaemons(t *testing.T) {
	t.Parallel()
	build, err := buildinfo.ReadFile(testcluster.Example(t, "wordcount"))
	if err != nil {
		t.Fatal(err)
	}
	for _, module := range build.Deps {
		for _, unwanted := range []string{"raft", "bolt", "cobra"} {
			if strings.Contains(module.Path, unwanted) {
				t.Errorf("wordcount links %s", module.Path)
			}
		}
	}
}

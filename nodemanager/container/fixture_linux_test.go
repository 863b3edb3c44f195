package container

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/fixture"
	"github.com/bobbin-cluster/bobbin/nodemanager/logs"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestVersion1OfAJournalAndItsLogsOpenWhole(t *testing.T) {
	const id = "container_e01_1_0001_01_000001"
	dir := fixture.Open(t, "container-v1", func(dir string) {
		h := newHarness(t, cgroup.Group{})
		h.start(script("echo 1; exec sleep 100"))
		eventually(t, "its output", func() bool { return h.stdout(id) != "" })
		h.Stop(id, drained, "for maintenance")
		h.exit(id)
		must(t, os.CopyFS(filepath.Join(dir, "journals"), os.DirFS(h.config.Dir)))
		must(t, os.CopyFS(filepath.Join(dir, "logs"), os.DirFS(filepath.Join(h.config.Dir, "../logs"))))
	})
	j, err := readJournal(filepath.Join(dir, "journals", id))
	must(t, err)
	if a := j.Admission; a.Boot == "" || a.Dir == "" || a.Claims.GetUser() != "owner" || a.Claims.GetSize().GetMemoryBytes() != 256<<20 || len(a.Spec.GetArgv()) != 3 {
		t.Errorf("the admission is %+v", a)
	}
	if j.Supervisor.PID == 0 || !j.Taken || j.Program.PID == 0 || j.Program.Start == 0 || !j.Outcome.Interrupted ||
		j.Stop.GetCause() != drained || j.Exit.GetCode() != 143 || j.Exit.GetDiagnostics() != "for maintenance" {
		t.Errorf("the journal is %+v", j)
	}
	store, err := logs.Open(logs.Config{Dir: filepath.Join(dir, "logs")})
	must(t, err)
	var output string
	must(t, store.Read(t.Context(), &api.ReadLogsRequest{ContainerId: id}, func(string) <-chan struct{} { return nil }, func(chunk *api.LogChunk) error {
		output += string(chunk.GetData())
		return nil
	}))
	if output != "1\n" || !store.Claimed(id) {
		t.Errorf("the log is %q", output)
	}
}

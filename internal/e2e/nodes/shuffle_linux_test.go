package nodes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/internal/blocks"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestMapOutputsOutliveTheirExecutorAndAreServedToTheirApplicationAlone(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		made := filepath.Dir(n.WriteFile("made/.keep", ""))
		output, err := blocks.Create(made, blocks.Name{}, 1)
		must(t, err)
		must(t, output.Write(0, []byte("record"), 1))
		_, err = output.Finish()
		must(t, err)
		files, _ := filepath.Glob(made + "/[^.]*")
		for _, file := range files {
			must(t, os.Chmod(file, 0o644))
		}

		n.start("--disk", n.shared+"/a", "--disk", n.shared+"/b")
		executor := func(a *application, secret apptls.Secret, command string) *container {
			spec := script(`cd $BOBBIN_SHUFFLE_DIR && pwd && ` + command)
			spec.ServiceData = map[string][]byte{api.ShuffleService: []byte(secret)}
			return a.start(spec)
		}
		fetch := func(secret apptls.Secret, executor string) string {
			identity, err := apptls.NewIdentity(secret)
			must(t, err)
			client := blocks.NewClient(identity, 0)
			defer client.Close()
			stream := client.Fetch(t.Context(), n.host+":7722", blocks.Request{Executor: executor, End: 1, Tasks: []int64{0}})
			defer stream.Close()
			block, _ := new(blocks.Decoder).Read(stream)
			return block.Data
		}
		ann, bob := n.submitAs("ann"), n.submitAs("bob")
		hers, his := apptls.NewSecret(), apptls.NewSecret()
		dir := strings.TrimSpace(executor(ann, hers, "mkdir 1 && cp "+made+"/* 1").output())
		// Each executor writes to its container's disk, so they spread, and none is sent to a bad one.
		other := strings.TrimSpace(executor(ann, hers, "mkdir 5 && cp "+made+"/* 5").output())
		if other == dir {
			t.Error("both executors wrote to", dir)
		}
		// He cannot have the daemon read them for him, through a link to the folder or to each file, nor hold it up with a pipe.
		links := `ln -s ` + dir + `/1 2 && mkdir 3 4 && for f in $(ls ` + made + `); do ln -s ` + dir + `/1/$f 3/$f && mkfifo 4/$f; done`
		executor(bob, his, links).output()
		executor(bob, hers, "true").expect(launchFailed, -1, "its shuffle secret belongs to another application")

		n.end(syscall.SIGKILL)
		n.restart()
		if got := fetch(hers, "1") + fetch(hers, "5"); got != "recordrecord" {
			t.Errorf("its own application fetched %q", got)
		}
		if got := fetch(apptls.NewSecret(), "1") + fetch(his, "1") + fetch(his, "2") + fetch(his, "3") + fetch(his, "4"); got != "" {
			t.Errorf("others fetched %q", got)
		}
		ann.finish()
		testcluster.Eventually(t, "the removal of the outputs", func() bool {
			left, _ := filepath.Glob(n.shared + "/[ab]/*/" + filepath.Base(dir))
			return len(left) == 0 && fetch(hers, "1") == ""
		})
	})
}

func TestN1TenRestartsUnderAShuffleRerunNoTask(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		if n.kind == delegated {
			t.Skip("it differs from root only in what the other restarts cover")
		}
		n.start()
		job := n.Spawn("submit", "--deploy-mode", "cluster", "--num-executors", "4", testcluster.Build(t, "internal/e2e/testdata/shuffler"), n.shared)
		rounds := func() int { return strings.Count(job.Stdout(), "round") }
		for range 10 {
			before := rounds()
			testcluster.Eventually(t, "another round", func() bool { return rounds() > before || job.Exited() })
			n.end(syscall.SIGKILL)
			n.restart()
		}
		n.WriteFile("shared/stop", "")
		result, tasks := job.Wait(), readFile(filepath.Join(n.shared, "tasks"))
		if result.Code != 0 || len(tasks) != 16*rounds() || !strings.HasSuffix(result.Stdout, fmt.Sprintln("round", rounds()-1)) {
			t.Errorf("%d tasks ran in %d rounds of 16: %v", len(tasks), rounds(), result)
		}
		testcluster.Eventually(t, "the removal of the shuffle files", func() bool {
			left, _ := filepath.Glob(n.dir + "/work/[cs]*")
			return len(left) == 0
		})
	})
}

package nodes

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestN3LogsAreCappedFollowedAndKept(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		archive := filepath.Join(n.shared, "archive")
		n.start("--log-size=16k", "--log-archive", archive)
		a := n.submit()
		talker := a.start(script(`trap 'seq 100000; echo oops >&2; exit 0' USR1; sleep 600 & echo $$; wait`))
		program := talker.process()
		follower := n.Spawn("logs", "-f", a.id)
		testcluster.Eventually(t, "live output", func() bool { return strings.Contains(follower.Stdout(), talker.stdout.String()) })
		program.Signal(syscall.SIGUSR1)
		talker.output()
		a.finish()
		if result := follower.Wait(); result.Code != 0 || !strings.Contains(result.Stdout, "\n100000\n") {
			t.Errorf("logs -f: %.300s", result)
		}
		n.MustFail("no node has logs of", "logs", talker.id[:len(talker.id)-2]+"99")
		logs := n.MustRun("logs", a.id)
		if !strings.Contains(logs, "KiB of earlier output was dropped") || !strings.Contains(logs, "\n100000\n") || !strings.HasSuffix(logs, "oops\n") || len(logs) > 9000 {
			t.Errorf("%d bytes of logs: %.300s", len(logs), logs)
		}
		stranger, _ := n.AddUser("stranger")
		if result := stranger.Run("logs", a.id); result.Code == 0 || result.Stdout != "" {
			t.Error("another user read the logs:", result)
		}

		var stat syscall.Stat_t
		testcluster.Eventually(t, "an archive of the application's account", func() bool {
			return syscall.Stat(filepath.Join(archive, a.id, "n1.tar.gz"), &stat) == nil && (n.kind != root || stat.Uid == adminUID)
		})
		if mode := os.FileMode(stat.Mode).Perm(); mode != 0o600 {
			t.Error("the archive's mode is", mode)
		}
		n.end(syscall.SIGKILL)
		if got := n.MustRun("logs", a.id); got != logs {
			t.Errorf("from the archive: %.300s", got)
		}
	})
}

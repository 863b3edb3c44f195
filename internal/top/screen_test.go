package top

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestAScreenFitsAnyTerminalAndKeepsTextAsText(t *testing.T) {
	snapshot := &Snapshot{queues: []*api.QueueStatus{{Name: "root"}}, nodes: []*api.Node{{Info: &api.NodeInfo{Id: "n1"}}}}
	for i := range 500 {
		snapshot.applications = append(snapshot.applications, &api.Application{Id: fmt.Sprint("app", i), Name: "名\x1b[2J\n", WaitingReason: "\x1b]0;title\a"})
	}
	for _, size := range [][2]int{{1, 1}, {20, 5}, {80, 24}, {200, 60}} {
		for only := range 4 {
			lines := (&screen{snapshot: snapshot, only: only}).draw(size[0], size[1])
			if len(lines) != size[1] {
				t.Errorf("%v: %d lines", size, len(lines))
			}
			for _, line := range lines {
				if line = strings.NewReplacer(inverse, "", plain, "").Replace(line); runewidth.StringWidth(line) > size[0] || strings.ContainsAny(line, "\x1b\a\n") {
					t.Errorf("%v: %q", size, line)
				}
			}
		}
	}
	shown := strings.Join((&screen{snapshot: snapshot}).draw(80, 24), "\n")
	for _, want := range []string{"\nroot ", "\napp11 ", "\nn1 ", "488 more applications"} {
		if !strings.Contains(shown, want) {
			t.Errorf("no %q in\n%s", want, shown)
		}
	}
}

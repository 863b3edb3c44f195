package progress

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

func TestLinesGiveTheTimeLeftAndKeepOffOpenLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d := New(&out)
		report := func(done int) {
			d.Update(func() cm.Progress {
				return cm.Progress{Stages: []cm.StageProgress{{Label: "work", Done: done, Running: 2, Failed: 1, Total: 100}}}
			})
			time.Sleep(10 * time.Second)
		}
		report(10)
		report(20)
		_, _ = io.WriteString(d.Beside(&out), "open")
		report(30)
		report(100)
		want := "work: 10/100 tasks done, 2 running, 1 failed\nwork: 20/100 tasks done, 2 running, 1 failed, 1m20s left\nopen\nwork: 100/100 tasks done, 1 failed\n"
		if out.String() != want {
			t.Errorf("%q", out.String())
		}
	})
}

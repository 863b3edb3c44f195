package appmaster

import (
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

const progressInterval = 100 * time.Millisecond

// progress runs on the loop, and tells the cluster of any change.
func (d *driver) progress() cm.Progress {
	now := cm.Progress{Stages: d.dag.Progress(d.scheduler.Running), Waiting: d.scheduler.Waiting(), Work: d.metrics.work}
	if now.Waiting != d.reported.Waiting || now.Work != d.reported.Work || !slices.Equal(now.Stages, d.reported.Stages) {
		d.reported = now
		d.backend.ReportProgress(now)
	}
	// The cluster's reason is the better one, and the cluster need not be told it.
	if reason := d.backend.Waiting(); now.Waiting != "" && reason != "" {
		now.Waiting = reason
	}
	return now
}

// reportProgress draws off the loop, since a terminal can block.
func (d *driver) reportProgress() {
	go func() {
		if d.ctx.Err() == nil {
			d.showProgress()
			d.After(progressInterval, d.reportProgress)
		}
	}()
}

func (d *driver) showProgress() {
	d.display.Update(func() cm.Progress { return ask(d.loop, d.progress) })
}

// settleDisplay takes a job's bars off the terminal, and gets its last lines out, before the
// program can print anything that follows from it. A feed's end is also told to the cluster.
func (d *driver) settleDisplay(followed bool) {
	if d.display != nil || followed {
		d.showProgress()
	}
}

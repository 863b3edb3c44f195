package appmaster

import (
	"errors"
	"os"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/userstate"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const shareInterval = 3 * time.Second

type eventLog struct {
	*events.Log
	file   *os.File
	recent events.Recent
}

// openEventLog does without a log, rather than fail an application for want of one.
func (d *driver) openEventLog(attempt cm.Attempt) {
	if !d.config.Driver.EventLog {
		return
	}
	var file *os.File
	var err error
	if d.config.DeployMode == cm.ClusterMode {
		file, err = os.CreateTemp(os.Getenv(api.EnvContainerDir), "events-*.jsonl")
	} else {
		file, err = userstate.CreateEventLog(attempt.ApplicationID)
	}
	if err != nil {
		d.log.Warn("keeping no event log", "error", err)
		return
	}
	d.eventLog = &eventLog{Log: events.NewLog(file), file: file}
	d.bus.Listen(func(event events.Event) {
		d.eventLog.Write(event)
		d.eventLog.recent.Write(event)
	})
	d.After(shareInterval, d.shareRecentEvents)
}

// shareRecentEvents gives the cluster what its UI draws a running application from. They are
// sent again even if nothing has happened, since a new leader would not have them.
func (d *driver) shareRecentEvents() {
	go func() {
		snapshot := d.eventLog.recent.Snapshot()
		d.Post(func() {
			if progress := d.reported; d.ctx.Err() == nil {
				progress.RecentEvents = snapshot
				d.backend.ReportProgress(progress)
				d.After(shareInterval, d.shareRecentEvents)
			}
		})
	}()
}

func (l *eventLog) close() error { return errors.Join(l.Flush(), l.file.Close()) }

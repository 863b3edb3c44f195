package appmaster

import (
	"errors"
	"os"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/userstate"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

type eventLog struct {
	*events.Log
	file *os.File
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
	d.eventLog = &eventLog{events.NewLog(file), file}
	d.bus.Listen(d.eventLog.Write)
}

func (l *eventLog) close() error { return errors.Join(l.Flush(), l.file.Close()) }

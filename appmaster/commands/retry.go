package commands

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/submit"
)

// Retry submits an application that failed or was killed again, as a new one, with its
// old settings, environment and folder. Of a [Work], it runs only the tasks that have not
// succeeded. Anything else starts afresh.
type Retry struct {
	Profile, Application string
	Detach               bool
	// MemoryBytes and Timeout, if set, replace those of every step.
	MemoryBytes int64
	Timeout     time.Duration
}

// Submit is like [Work.Submit].
func (r Retry) Submit(ctx context.Context) error {
	record, err := submit.Recall(ctx, r.Profile, r.Application)
	if err != nil {
		return err
	}
	config, m := record.Config, &manifest{}
	if config.Manifest != nil {
		if m, err = decodeManifest(config.Manifest); err != nil {
			return err
		}
	}
	if err := r.adjust(config, m.Work); err != nil {
		return appmaster.Exit(2, err)
	}
	if config.Manifest == nil {
		return submit.Run(ctx, config, os.Stdout, os.Stderr)
	}
	if len(record.Checkpoint) > 0 {
		m.Inherited = record.Checkpoint
	}
	return launch(ctx, config, m)
}

func (r Retry) adjust(config *cm.Config, work *Work) error {
	switch config.Detach = r.Detach; {
	case r.Detach && config.DeployMode != cm.ClusterMode:
		return fmt.Errorf("--detach needs an application that ran in cluster mode, and %s did not", r.Application)
	case work == nil && (r.MemoryBytes != 0 || r.Timeout != 0):
		return fmt.Errorf("--memory and --timeout are for commands, and `bobbin run` did not start %s", r.Application)
	case work == nil:
		return nil
	}
	for i := range work.Steps {
		s := &work.Steps[i]
		s.MemoryBytes, s.Timeout = cmp.Or(r.MemoryBytes, s.MemoryBytes), cmp.Or(r.Timeout, s.Timeout)
		s.fit(&config.Executor)
	}
	return work.Check()
}

package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bobbin-cluster/bobbin/appmaster"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/submit"
)

// Init plays the process's role and exits, if a cluster started it as a driver or an
// executor. Otherwise it returns.
func Init() {
	appmaster.Init()
	if os.Getenv(cm.EnvRole) == cm.RoleDriver {
		appmaster.Main(drive)
	}
}

func drive(c *appmaster.Context) error {
	m, err := decodeManifest(c.Manifest())
	if err != nil {
		return err
	}
	if m.Stream != nil {
		return runStream(c, m)
	}
	return runWork(c, m)
}

// Submit runs the work as an application, in this process's environment, and prints the
// tasks' output. Ending ctx kills it. Executors are made large enough for every step.
func (w *Work) Submit(ctx context.Context, config *cm.Config) error {
	if err := w.Check(); err != nil {
		return err
	}
	name := "workflow"
	if first := w.Steps[0]; len(w.Steps) == 1 && len(first.Argv) > 0 {
		name = strings.ToValidUTF8(filepath.Base(first.Argv[0]), "?")
	}
	config.Name = cmp.Or(config.Name, name)
	for _, s := range w.Steps {
		s.fit(&config.Executor)
	}
	config.Dynamic.Initial = min(config.Dynamic.Initial, w.tasks(), cmp.Or(w.MaxRunning, MaxTasks))
	return launch(ctx, config, &manifest{Work: w})
}

// fit grows an executor to hold one task.
func (l *Limits) fit(executor *cm.ExecutorConfig) {
	executor.Cores = max(executor.Cores, l.Cores)
	executor.MemoryBytes = max(executor.MemoryBytes, l.reservedBytes())
	for name, amount := range l.Resources {
		executor.Resources[name] = max(executor.Resources[name], amount)
	}
}

// launch starts a new manifest in this process's setting, and an old one in its own.
func launch(ctx context.Context, config *cm.Config, m *manifest) (err error) {
	if config.Program, err = os.Executable(); err != nil {
		return err
	}
	config.Args, config.Executor.SubGroups = nil, true
	if err := submit.Complete(config); err != nil {
		return err
	}
	if err := submit.CheckSelf(config); err != nil {
		return err
	}
	if m.Setting.Env == nil {
		m.Setting = captureSetting(config)
	}
	if config.Manifest, err = m.encode(); err != nil {
		return err
	}
	if config.DeployMode == cm.ClusterMode {
		return submit.ToClusterAndKill(ctx, cm.Default, config, os.Stdout, os.Stderr)
	}
	// The cause makes it a kill, as in cluster mode, and not a failure.
	killable, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	defer kill(nil)
	defer context.AfterFunc(ctx, func() { kill(fmt.Errorf("%w: interrupted", cm.ErrKilled)) })()
	err = appmaster.Run(killable, config, drive)
	return errors.Join(err, closeRunner())
}

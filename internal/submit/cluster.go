package submit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/progress"
)

// ToCluster submits in cluster mode and, unless asked to detach, shows the driver's output
// until the end. If ctx ends first, the application runs on.
func ToCluster(ctx context.Context, registry *cm.Registry, config *cm.Config, stdout, stderr io.Writer) error {
	return toCluster(ctx, registry, config, stdout, stderr, func(app cm.Application) error {
		return fmt.Errorf("no longer following %[1]s, which runs on; `bobbin app kill %[1]s` ends it", app.ID())
	})
}

// killWait covers a failover.
const killWait = 30 * time.Second

// ToClusterAndKill is ToCluster for an application that ends with ctx.
func ToClusterAndKill(ctx context.Context, registry *cm.Registry, config *cm.Config, stdout, stderr io.Writer) error {
	return toCluster(ctx, registry, config, stdout, stderr, func(app cm.Application) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killWait)
		defer cancel()
		if err := app.Kill(ctx); err != nil {
			return fmt.Errorf("%s may still be running, as killing it failed: %w", app.ID(), err)
		}
		return fmt.Errorf("%[1]s was killed; `bobbin app retry %[1]s` takes it up again", app.ID())
	})
}

func toCluster(ctx context.Context, registry *cm.Registry, config *cm.Config, stdout, stderr io.Writer, interrupted func(cm.Application) error) error {
	_, manager, err := registry.Find(config.Master)
	if err != nil {
		return err
	}
	app, err := manager.Submit(ctx, config)
	if err != nil {
		return err
	}
	defer app.Close()
	if config.Detach {
		_, err := fmt.Fprintln(stdout, app.ID())
		return err
	}
	fmt.Fprintf(stderr, "submitted %s\n", app.ID())

	display := progress.New(stderr)
	defer display.Close()
	var shown tail
	results := &checkedWriter{Writer: display.Beside(stdout)}
	outcome, err := app.Follow(ctx, results, io.MultiWriter(display.Beside(stderr), &shown),
		func(p cm.Progress) { display.Update(func() cm.Progress { return p }) })
	switch {
	case ctx.Err() != nil:
		return interrupted(app)
	case err != nil:
		return fmt.Errorf("following %s: %w", app.ID(), err)
	case outcome.ExitCode == 0 && results.err != nil:
		return fmt.Errorf("%[1]s succeeded, but printing its output failed (`bobbin logs %[1]s` has it): %[2]w", app.ID(), results.err)
	case outcome.ExitCode == 0:
		return nil
	}
	verdict := app.ID() + " failed"
	if outcome.Killed {
		verdict = app.ID() + " was killed"
	}
	if news := shown.without(outcome.Diagnostics); news != "" {
		verdict += ": " + news
	}
	return &exit.Error{Code: outcome.ExitCode, Err: errors.New(verdict), Shown: shown.without(verdict) == ""}
}

// checkedWriter remembers a failure, since following goes on after one.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if err != nil {
		w.err = err
	}
	return n, err
}

// tail remembers the end of the driver's stderr, so that a cause is not shown twice.
type tail struct{ data []byte }

const tailBytes = 64 << 10

func (t *tail) Write(data []byte) (int, error) {
	if t.data = append(t.data, data...); len(t.data) > 2*tailBytes {
		t.data = bytes.Clone(t.data[len(t.data)-tailBytes:])
	}
	return len(data), nil
}

// without returns the lines of text that have not been shown.
func (t *tail) without(text string) string {
	var news strings.Builder
	for line := range strings.Lines(text) {
		if !bytes.Contains(t.data, []byte(strings.TrimSpace(line))) {
			news.WriteString(line)
		}
	}
	return strings.TrimSpace(news.String())
}

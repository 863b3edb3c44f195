package submit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/progress"
)

// Failure is an error with the code that the process should exit with.
type Failure struct {
	Code int
	Err  error
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// ToCluster submits in cluster mode and, unless asked to detach, shows the driver's output
// until the end. If ctx ends first, the application runs on.
func ToCluster(ctx context.Context, registry *cm.Registry, config *cm.Config, stdout, stderr io.Writer) error {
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
	outcome, err := app.Follow(ctx, display.Beside(stdout), io.MultiWriter(display.Beside(stderr), &shown),
		func(p cm.Progress) { display.Update(func() cm.Progress { return p }) })
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("no longer following %[1]s, which runs on; `bobbin app kill %[1]s` ends it", app.ID())
	case err != nil:
		return fmt.Errorf("following %s: %w", app.ID(), err)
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
	return &Failure{outcome.ExitCode, errors.New(verdict)}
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

package appmaster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/executor"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/panics"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/progress"
	"github.com/bobbin-cluster/bobbin/internal/submit"
	"github.com/bobbin-cluster/bobbin/internal/text"
)

// cleanUpWait is how long a program has to return once its driver has stopped. It is
// within the grace that a node gives between TERM and KILL.
const cleanUpWait = 3 * time.Second

// Main runs the program as whatever it was started to be, and exits. As the driver, it
// calls run, whose error or panic fails the application. The exit code is then 1, or the
// one given to [Exit]. Within run, os.Exit(0) is taken for a return of nil. On any other
// goroutine it is a panic.
//
// The settings are those of `bobbin submit`. A program that is started by hand has the
// defaults: master yarn if there is a profile, and else local[*].
func Main(run func(*Context) error) {
	Init()
	finish(drive(interruptible(), run))
}

// Init plays the process's role and exits, if it was started as an executor or as another
// helper of some driver. Otherwise it returns. [Main] calls it; a program that uses
// [NewContext] must do so itself, first thing in main or TestMain.
func Init() {
	name := os.Getenv(cm.EnvRole)
	if name == "" || name == cm.RoleDriver {
		return
	}
	role := cm.FindRole(name)
	if role == nil {
		finish(fmt.Errorf("$%s is %q, a role that this program does not have", cm.EnvRole, name))
	}
	_ = os.Unsetenv(cm.EnvRole) // A program that a task starts is no executor.
	finish(role(interruptible()))
}

// Exit returns an error that makes [Main] exit with the code, which must not be 0.
func Exit(code int, err error) error { return &exit.Error{Code: code, Err: err} }

// Usage returns the error for a program that was called wrongly: it shows the arguments
// that the program takes, and exits with 2.
func Usage(arguments string) error {
	return exit.Usagef("usage: %s %s", filepath.Base(os.Args[0]), arguments)
}

func finish(err error) {
	if err != nil {
		// A job is often named after its program, and once is enough.
		prefix := filepath.Base(os.Args[0]) + ": "
		fmt.Fprintln(os.Stderr, text.Lines(prefix+strings.TrimPrefix(strings.TrimPrefix(err.Error(), "job "+prefix), prefix)))
	}
	os.Exit(exit.Code(err))
}

// interruptible returns a context that ends on the first SIGINT or SIGTERM. A second one
// ends the process.
func interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		received := <-signals
		signal.Stop(signals)
		cancel(fmt.Errorf("%w: %s", cm.ErrKilled, received))
	}()
	return ctx
}

func drive(ctx context.Context, run func(*Context) error) error {
	onCluster := os.Getenv(cm.EnvRole) == cm.RoleDriver
	config, err := submit.Inherit()
	if err != nil {
		return err
	}
	if err := submit.Complete(config); err != nil {
		return err
	}
	switch {
	case onCluster:
		executor.LimitMemory(config.Driver.MemoryBytes)
	case config.DeployMode == cm.ClusterMode:
		return submit.ToCluster(ctx, cm.Default, config, os.Stdout, os.Stderr)
	}
	return Run(ctx, config, run)
}

// Run is the driver's part of [Main], for a program that has its own command line and has
// called [Init]. It shows progress on stderr, and returns once the application has ended.
// An error that [Exit] made carries its code.
func Run(ctx context.Context, config *cm.Config, run func(*Context) error) error {
	options := Options{Config: config}
	if config.DeployMode == cm.ClientMode {
		options.display = progress.New(os.Stderr)
	}
	c, err := NewContext(ctx, options)
	if err != nil {
		return err
	}
	defer panics.TrapExit()()
	err = await(c, run)
	if stopErr := c.driver.stop(err); stopErr != nil && err == nil {
		return stopErr
	}
	return err
}

// await returns the program's error. If the driver stops under it, the cause is the error.
func await(c *Context, run func(*Context) error) error {
	returned := make(chan error, 1)
	go func() {
		err := errors.New("the driver called runtime.Goexit")
		defer func() { returned <- err }()
		var result error
		if err = panics.Catch(func() error { result = run(c); return nil }); err == nil || errors.Is(err, panics.ErrExit) {
			err = result
		}
	}()
	select {
	case err := <-returned:
		return cmp.Or(context.Cause(c), err)
	case <-c.Done():
	}
	select {
	case <-returned: //nolint:errcheck // The driver stopped first, and that is the cause.
	case <-time.After(cleanUpWait):
	}
	return context.Cause(c)
}

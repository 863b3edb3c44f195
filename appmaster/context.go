package appmaster

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/progress"
	"github.com/bobbin-cluster/bobbin/internal/submit"
)

// Context is the driver as a program sees it: pass it to a job's Run. It is safe for
// concurrent use, and jobs that are run at once share the executors. As a
// [context.Context], it ends when the driver stops or is interrupted.
type Context struct {
	context.Context
	driver      *driver
	group, pool string
}

var _ graph.Runner = (*Context)(nil)

// Options describes a driver that a program or a test starts for itself.
type Options struct {
	// Config is the starting point. If it is nil, that is the defaults with no event log.
	Config *cm.Config
	// Master, if set, takes the place of the Config's.
	Master string
	// Conf holds further settings, as for --conf.
	Conf map[string]string
	// Registry finds the master URL's manager. The default is [cm.Default].
	Registry *cm.Registry
	// Listeners hear every event from the start.
	Listeners []events.Listener

	display *progress.Display
}

// NewContext starts a driver, which the caller must close. Most programs use [Main].
// For any master but local, the program must have called [Init].
func NewContext(ctx context.Context, options Options) (*Context, error) {
	Init() // Better late than to have each executor start a driver of its own.
	config := options.Config
	if config == nil {
		config = cm.NewConfig()
		config.Driver.EventLog = false
	}
	config.Master = cmp.Or(options.Master, config.Master)
	for _, key := range slices.Sorted(maps.Keys(options.Conf)) {
		if err := config.Set(key, options.Conf[key]); err != nil {
			return nil, err
		}
	}
	if err := submit.Complete(config); err != nil {
		return nil, err
	}
	d, err := startDriver(ctx, config, options)
	if err != nil {
		return nil, err
	}
	return &Context{Context: d.ctx, driver: d}, nil
}

// Close cancels any jobs, ends the application as a success and frees its executors.
func (c *Context) Close() error { return c.driver.stop(nil) }

// CloseWithError is Close for an application that has failed.
func (c *Context) CloseWithError(cause error) error { return c.driver.stop(cause) }

// WithContext returns a view of the driver whose jobs are cancelled when ctx ends.
func (c *Context) WithContext(ctx context.Context) *Context {
	return &Context{ctx, c.driver, c.group, c.pool}
}

// WithGroup returns a view of the driver whose jobs [Context.CancelGroup] can cancel.
func (c *Context) WithGroup(group string) *Context {
	return &Context{c.Context, c.driver, group, c.pool}
}

// WithPool returns a view of the driver whose jobs run in a pool of the fair scheduler.
func (c *Context) WithPool(pool string) *Context { return &Context{c.Context, c.driver, c.group, pool} }

// Listen adds a listener, which hears of everything from now on.
func (c *Context) Listen(listener events.Listener) { c.driver.bus.Listen(listener) }

// Setting returns the value of --conf user.KEY.
func (c *Context) Setting(key string) string { return c.driver.config.User[key] }

// File returns the path, on the driver, of one of --files or --archives, by base name.
func (c *Context) File(name string) string { return filepath.Join(c.driver.config.FilesDir, name) }

// Environment describes the application.
func (c *Context) Environment() graph.Environment {
	environment := c.driver.environment
	environment.Parallelism = int(c.driver.parallelism.Load())
	return environment
}

// NewInstance implements [graph.Runner].
func (c *Context) NewInstance() graph.Instance {
	d := c.driver
	instance := graph.Instance(d.lastInstance.Add(1))
	d.Post(func() { d.dag.Retain(instance) })
	return instance
}

// Release implements [graph.Runner].
func (c *Context) Release(instance graph.Instance) {
	c.driver.Post(func() { c.driver.dag.Release(instance) })
}

// ConfirmAttempt fails unless this driver is still its application's current attempt.
func (c *Context) ConfirmAttempt() error {
	if err := c.interruption(); err != nil {
		return err
	}
	return c.driver.backend.ConfirmAttempt(c)
}

func (c *Context) interruption() error { return cmp.Or(context.Cause(c.driver.ctx), context.Cause(c)) }

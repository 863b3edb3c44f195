package appmaster

import (
	"context"
	"fmt"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// These return at once. The ids that they take are in the events.

// cancelled wraps [context.Canceled], so that one test covers every way of cancelling.
func cancelled(reason string) error { return fmt.Errorf("%w: %s", context.Canceled, reason) }

// CancelJob cancels one job. Its Run returns an error that wraps [context.Canceled].
func (c *Context) CancelJob(id int, reason string) {
	c.driver.Post(func() { c.driver.dag.CancelJob(id, cancelled(reason)) })
}

// CancelGroup cancels the active jobs that were run through [Context.WithGroup].
func (c *Context) CancelGroup(group, reason string) {
	c.driver.Post(func() { c.driver.dag.CancelGroup(group, cancelled(reason)) })
}

// CancelStage cancels the jobs that include a stage.
func (c *Context) CancelStage(id int, reason string) {
	c.driver.Post(func() { c.driver.dag.CancelStage(id, cancelled(reason)) })
}

// CancelAll cancels every active job. Later ones run as usual.
func (c *Context) CancelAll(reason string) {
	c.driver.Post(func() { c.driver.dag.CancelAll(cancelled(reason)) })
}

// KillTask ends a task's context. The task then runs again, and is not charged a failure.
func (c *Context) KillTask(id int64, reason string) {
	c.driver.Post(func() { c.driver.scheduler.KillTask(cm.TaskID(id), reason) })
}

// KillExecutor ends an executor at once, and obtains another if one is needed.
func (c *Context) KillExecutor(id, reason string) {
	c.driver.Post(func() { c.driver.backend.KillExecutor(cm.ExecutorID(id), cm.Loss{Reason: reason, Blameless: true}) })
}

// KillExecutorsOnHost does so for every executor on a host, given by name or node id.
func (c *Context) KillExecutorsOnHost(host, reason string) {
	c.driver.Post(func() { c.driver.backend.KillExecutorsOnHost(host, cm.Loss{Reason: reason, Blameless: true}) })
}

// DecommissionExecutor lets an executor finish its tasks, and replaces it.
func (c *Context) DecommissionExecutor(id, reason string) {
	c.driver.Post(func() { c.driver.backend.DecommissionExecutor(cm.ExecutorID(id), reason) })
}

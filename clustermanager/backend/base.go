package backend

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/tasks"
)

// BaseManager supplies the usual parts of a [cm.Manager]. Embed it, and add Forms,
// CanCreate and CreateSchedulerBackend.
type BaseManager struct{}

// CreateTaskScheduler returns the base task scheduler.
func (BaseManager) CreateTaskScheduler(driver cm.Driver) (cm.TaskScheduler, error) {
	return tasks.New(driver, tasks.Options{}), nil
}

// Initialize hands the backend to the scheduler.
func (BaseManager) Initialize(scheduler cm.TaskScheduler, backend cm.SchedulerBackend) error {
	return scheduler.Initialize(backend)
}

// Submit says that there is no cluster mode.
func (BaseManager) Submit(context.Context, *cm.Config) (cm.Application, error) {
	return nil, cm.ErrClientModeOnly
}

// NewAttempt makes up an id for an application whose cluster gives it none.
func NewAttempt(prefix string) cm.Attempt {
	id := fmt.Sprintf("%s_%d_%s", prefix, time.Now().UnixMilli(), strings.ToLower(rand.Text()[:6]))
	return cm.Attempt{ApplicationID: id, Number: 1}
}

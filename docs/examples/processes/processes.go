// Package processes is a cluster manager for the master URL "processes", which runs each
// executor as a child of the driver. A program gains it by importing this package.
package processes

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
)

func init() { cm.Register("processes", manager{}) }

// BaseManager supplies the base task scheduler, and says that there is no cluster mode.
type manager struct{ backend.BaseManager }

func (manager) Forms() []string { return []string{"processes"} }

func (manager) CanCreate(url string) bool { return url == "processes" }

func (manager) CreateSchedulerBackend(driver cm.Driver, scheduler cm.TaskScheduler) (cm.SchedulerBackend, error) {
	b := &processBackend{driver: driver, children: map[cm.ExecutorID]*os.Process{}}
	b.Endpoint = backend.NewEndpoint(driver, scheduler, b)
	return b, nil
}

// The endpoint talks to executors. What is left is to start and end them.
type processBackend struct {
	*backend.Endpoint
	driver  cm.Driver
	waiting sync.WaitGroup

	// These belong to the driver's loop.
	want, started int
	children      map[cm.ExecutorID]*os.Process
}

func (b *processBackend) Start(context.Context) (cm.Attempt, error) {
	if _, err := b.Listen("127.0.0.1"); err != nil {
		return cm.Attempt{}, err
	}
	b.Begin()
	return backend.NewAttempt("processes"), nil
}

func (b *processBackend) Want(count int, _ []string) {
	for b.want = count; len(b.children) < b.want; {
		if err := b.startExecutor(); err != nil {
			b.driver.Fail(err)
			return
		}
	}
}

func (b *processBackend) startExecutor() error {
	b.started++
	id, config := cm.ExecutorID(fmt.Sprint("process-", b.started)), b.driver.Config()
	child := exec.Command(config.Program, config.Args...)
	child.Env = append(os.Environ(), backend.EnvExecutorID+"="+string(id))
	for name, value := range b.ExecutorEnv(config.FilesDir) {
		child.Env = append(child.Env, name+"="+value)
	}
	if err := child.Start(); err != nil {
		return err
	}
	b.children[id] = child.Process
	b.waiting.Go(func() {
		_ = child.Wait() // The state says how it ended.
		b.Exited(id, cm.Loss{Reason: child.ProcessState.String()})
		b.driver.Post(func() { b.Kill(id) })
	})
	return nil
}

func (b *processBackend) Kill(id cm.ExecutorID) {
	if child := b.children[id]; child != nil {
		_ = child.Kill() // It may have ended already.
		delete(b.children, id)
		b.Want(b.want, nil)
	}
}

// Stop needs no signal: an executor exits when it is dismissed or its driver is gone.
func (b *processBackend) Stop(ctx context.Context, _ cm.Outcome) error {
	b.Dismiss(ctx)
	b.Close()
	b.waiting.Wait()
	return nil
}

func (*processBackend) ConfirmAttempt(context.Context) error { return nil }

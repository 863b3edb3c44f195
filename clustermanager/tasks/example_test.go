package tasks_test

import (
	"fmt"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/clustermanager/tasks"
)

// manager's hosts are named after their racks, such as r1-07.
type manager struct{ backend.BaseManager }

func (manager) CreateTaskScheduler(driver cm.Driver) (cm.TaskScheduler, error) {
	return tasks.New(driver, tasks.Options{RackOf: func(host string) string { return host[:2] }}), nil
}

type driver struct{ cm.Driver }

func (driver) Config() *cm.Config { return cm.NewConfig() }

func ExampleNew() {
	scheduler, err := manager{}.CreateTaskScheduler(driver{})
	fmt.Println(scheduler.LastTask(), err)
	// Output: 0 <nil>
}

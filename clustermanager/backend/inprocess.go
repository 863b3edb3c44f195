package backend

import (
	"errors"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// StartInProcess runs an executor inside the driver and registers it. The caller closes it.
func (e *Endpoint) StartInProcess(spec cm.ExecutorSpec) (cm.Executor, error) {
	executor, err := e.driver.StartExecutor(spec, func(report *protocol.Report) {
		e.driver.Post(func() { e.receive(spec.ID, report) })
	})
	if err != nil {
		return nil, err
	}
	if err := e.register(executor.Registration(), directLink{executor}); err != nil {
		return nil, errors.Join(err, executor.Close())
	}
	return executor, nil
}

type directLink struct{ cm.Executor }

func (l directLink) send(orders ...*protocol.Order) {
	for _, order := range orders {
		l.Obey(order)
	}
}

func (directLink) close() {}

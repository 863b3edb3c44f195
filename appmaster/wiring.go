package appmaster

import (
	"log/slog"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/executor"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// The driver as the pair sees it.

var _ cm.Driver = (*driver)(nil)

func (d *driver) Config() *cm.Config { return d.config }

func (d *driver) Logger() *slog.Logger { return d.log }

func (d *driver) Fail(cause error) { d.cancel(cause) }

func (d *driver) Heartbeat(id cm.ExecutorID) { d.heartbeats.hear(id) }

func (d *driver) HoldsData(id cm.ExecutorID) bool { return d.dag.HoldsData(id) }

func (d *driver) StartExecutor(spec cm.ExecutorSpec, report func(*protocol.Report)) (cm.Executor, error) {
	worker, err := graph.NewWorker(executor.WorkerConfig(spec, d.config.FilesDir))
	if err != nil {
		return nil, err
	}
	return executor.New(spec, worker, report), nil
}

// tellDAG holds an event back until the task scheduler has finished what it is doing.
func (d *driver) tellDAG(event func()) { d.dagEvents = append(d.dagEvents, event) }

func (d *driver) TaskEnded(end cm.TaskEnd) { d.tellDAG(func() { d.dag.TaskEnded(end) }) }

func (d *driver) TaskSent(task cm.Task, message []byte) {
	d.tellDAG(func() { d.dag.TaskSent(task, message) })
}

func (d *driver) TaskSetFinished(set *cm.TaskSet) { d.tellDAG(func() { d.dag.TaskSetFinished(set) }) }

func (d *driver) TaskSetFailed(set *cm.TaskSet, cause error) {
	d.tellDAG(func() { d.dag.TaskSetFailed(set, cause) })
}

func (d *driver) ExecutorAdded(info cm.ExecutorInfo) {
	d.noteCapacity()
	d.tellDAG(func() { d.dag.ExecutorAdded(info) })
}

func (d *driver) ExecutorLost(info cm.ExecutorInfo, reason string) {
	d.heartbeats.forget(info.ID)
	d.tellDAG(func() { d.dag.ExecutorLost(info, reason) })
}

func (d *driver) WorkerRemoved(node string) { d.tellDAG(func() { d.dag.WorkerRemoved(node) }) }

// dagEffects is the driver as the DAG scheduler sees it.
type dagEffects struct {
	cm.StageRunner
	*driver
}

func (fx dagEffects) Discard(discard *protocol.Discard) { fx.backend.Discard(discard) }

func (fx dagEffects) Emit(event events.Event) { fx.emit(event) }

func (fx dagEffects) Parallelism() int { return int(fx.parallelism.Load()) }

func (fx dagEffects) Replace(id cm.ExecutorID, reason string) {
	fx.Post(func() { fx.backend.DecommissionExecutor(id, reason) })
}

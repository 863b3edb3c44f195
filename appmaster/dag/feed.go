package dag

import (
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/wire"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

const (
	// A stage launches nothing while its job has this much to read, and resumes at half.
	mostUnreadBytes = 8 << 20
	// deliveryBytes makes empty deliveries count too.
	deliveryBytes = 1 << 10
)

// feed is the last stage's link to a job that takes deliveries.
type feed struct {
	*graph.Feed
	deliver     func(graph.Delivery)
	unreadBytes int
	paused      bool
}

func (s *Scheduler) deliver(st *stage, kind graph.DeliveryKind, task cm.Task, data []byte, cause string) {
	f := st.feed
	f.deliver(graph.Delivery{
		Kind: kind, Task: int64(task.ID), Partition: task.Partition, Attempt: task.Attempt, Node: task.Executor.Node, Data: data, Cause: cause,
	})
	if f.unreadBytes += deliveryBytes + len(data); f.unreadBytes > mostUnreadBytes && !f.paused {
		f.paused = true
		s.fx.Pause(st.id, true)
	}
}

// TaskSent delivers a running task's message. One whose job has ended is being killed.
func (s *Scheduler) TaskSent(task cm.Task, message []byte) {
	if st := s.stages[task.Set.Stage]; st != nil && st.feed != nil && task.Set.Attempt >= st.oldestValid {
		s.deliver(st, graph.Sent, task, message, "")
	}
}

// Received says that a job is done with deliveries, which lets their senders go on.
func (s *Scheduler) Received(id int, deliveries []graph.Delivery) {
	j := s.jobs[id]
	if j == nil {
		return
	}
	f := j.final.feed
	for _, d := range deliveries {
		if f.unreadBytes -= deliveryBytes + len(d.Data); d.Kind == graph.Sent {
			s.fx.Acknowledge(cm.TaskID(d.Task))
		}
	}
	if f.paused && f.unreadBytes <= mostUnreadBytes/2 {
		f.paused = false
		s.fx.Pause(j.final.id, false)
	}
}

func (s *Scheduler) deliverEnd(st *stage, end cm.TaskEnd, result wire.Result) {
	kind, data := graph.Retried, result.Value
	if end.Kind == protocol.Report_FAILED {
		data = end.Data
	}
	switch {
	case st.done[st.indexOf(end.Partition)]:
	case end.GivenUp:
		kind = graph.Failed
	case end.Kind == protocol.Report_SUCCEEDED:
		kind = graph.Succeeded
	}
	s.deliver(st, kind, end.Task, data, end.Message)
}

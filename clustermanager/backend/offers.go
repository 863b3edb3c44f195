package backend

import (
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// discardDelay is how long a discard waits for a launch to travel with.
const discardDelay = 100 * time.Millisecond

// ReviveOffers asks for a round of offers. It comes after all that the loop has queued,
// so that one round answers many reports.
func (e *Endpoint) ReviveOffers() {
	if !e.reviving {
		e.reviving = true
		e.driver.Post(e.makeOffers)
	}
}

func (e *Endpoint) makeOffers() {
	e.reviving = false
	batches := map[*executor]*batch{}
	for _, task := range e.scheduler.Offer(e.offerable) {
		x := e.executors[task.Executor.ID]
		if batches[x] == nil {
			batches[x] = &batch{}
		}
		batches[x].add(x, task)
	}
	// An instance may be computed again, and what is then stored must stay. Payloads never come back.
	if len(batches) > 0 && len(e.discards.GetInstances()) > 0 {
		e.flushDiscards()
	}
	for x, b := range batches {
		x.link.send(b.orders...)
	}
	e.releaseDecommissioned()
}

// batch gathers one executor's share of a round.
type batch struct {
	orders []*protocol.Order
	set    *cm.TaskSet
	launch *protocol.Launch
}

func (b *batch) add(to *executor, task cm.Task) {
	if set := task.Set; set != b.set {
		b.set, b.launch = set, &protocol.Launch{Cores: int32(set.Cores), MemoryBytes: set.MemoryBytes, Resources: ConvertResources[int32](set.Resources)}
		for _, payload := range set.Payloads {
			b.launch.Payloads = append(b.launch.Payloads, payload.Id)
			if !to.loaded[payload.Id] {
				to.loaded[payload.Id] = true
				b.orders = append(b.orders, &protocol.Order{Order: &protocol.Order_Load{Load: payload}})
			}
		}
		b.orders = append(b.orders, &protocol.Order{Order: &protocol.Order_Launch{Launch: b.launch}})
	}
	b.launch.Tasks = append(b.launch.Tasks, int64(task.ID))
	b.launch.Partitions = append(b.launch.Partitions, int32(task.Partition))
	b.launch.Attempts = append(b.launch.Attempts, int32(task.Attempt))
	if input := task.Set.Input; input != nil {
		b.launch.Inputs = append(b.launch.Inputs, input(task.Partition))
	}
}

// Discard tells every executor what it may drop: soon, and an instance before its next launch.
func (e *Endpoint) Discard(discard *protocol.Discard) {
	if e.discards == nil {
		e.discards = &protocol.Discard{}
		e.driver.After(discardDelay, e.flushDiscards)
	}
	e.discards.Payloads = append(e.discards.Payloads, discard.Payloads...)
	e.discards.Instances = append(e.discards.Instances, discard.Instances...)
}

func (e *Endpoint) flushDiscards() {
	if e.discards == nil {
		return
	}
	order := &protocol.Order{Order: &protocol.Order_Discard{Discard: e.discards}}
	for _, x := range e.executors {
		for _, id := range e.discards.Payloads {
			delete(x.loaded, id)
		}
		x.link.send(order)
	}
	e.discards = nil
}

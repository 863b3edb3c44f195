// Package backend is what every scheduler backend shares: the endpoint at which
// executors register, offers and launches, loss and decommission, and dynamic allocation.
//
// A backend embeds an [Endpoint], adds Start, Stop and ConfirmAttempt, and supplies a
// [Provider] that starts executor processes with the endpoint's ExecutorEnv.
package backend

import (
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// Provider obtains executors. It is called on the driver's loop, so it must not block,
// and it tells the endpoint of each executor's end through Exited.
type Provider interface {
	// Want sets how many executors there should be, counting those still starting and
	// not those that have exited or been killed. Wanting fewer kills none.
	Want(count int, excludedNodes []string)
	// Kill ends an executor, which may have ended already.
	Kill(cm.ExecutorID)
}

// Endpoint implements all of [cm.SchedulerBackend] but Start, Stop and ConfirmAttempt.
// Its methods run on the driver's loop unless they say otherwise.
type Endpoint struct {
	driver    cm.Driver
	scheduler cm.TaskScheduler
	provider  Provider
	capacity  cm.Capacity
	network   *network

	executors map[cm.ExecutorID]*executor
	// offerable lists the executors that take tasks, oldest first.
	offerable []cm.ExecutorID
	gone      graveyard

	allocator *allocator
	wanted    request
	// failures counts executors lost by the application's fault since one last saw a task through.
	failures int

	credentials         map[string]string
	discards            *protocol.Discard
	reviving, finishing bool
	waiting             atomic.Pointer[string]
}

// link carries orders to one executor without blocking.
type link interface {
	send(...*protocol.Order)
	close()
}

type executor struct {
	cm.ExecutorInfo
	link link
	// loaded holds the payloads that it has been sent.
	loaded     map[int64]bool
	lastActive time.Time
	// leaving is why it is being decommissioned.
	leaving string
}

// NewEndpoint returns an endpoint for executors of the configured size and number.
func NewEndpoint(driver cm.Driver, scheduler cm.TaskScheduler, provider Provider) *Endpoint {
	config := driver.Config()
	return NewEndpointWith(driver, scheduler, provider, cm.Capacity{
		Cores: config.Executor.Cores, MemoryBytes: config.Executor.MemoryBytes, Resources: config.Executor.Resources,
		Expected: config.Executor.Count, Most: config.Executor.Count,
	})
}

// NewEndpointWith is NewEndpoint for a manager that decides size and number itself.
// If no number is expected, it follows the work, up to Most if that is set.
func NewEndpointWith(driver cm.Driver, scheduler cm.TaskScheduler, provider Provider, capacity cm.Capacity) *Endpoint {
	e := &Endpoint{driver: driver, scheduler: scheduler, provider: provider, capacity: capacity, executors: map[cm.ExecutorID]*executor{}}
	if capacity.Expected == 0 {
		e.allocator = newAllocator(driver.Config().Dynamic, capacity.Most)
		e.capacity.Expected, e.capacity.Most = e.allocator.target, e.allocator.rules.Max
	}
	return e
}

// Capacity describes the executors that the application can have.
func (e *Endpoint) Capacity() cm.Capacity {
	capacity := e.capacity
	capacity.Expected = max(capacity.Expected, len(e.offerable), 1)
	return capacity
}

// register admits an executor, or says why not.
func (e *Endpoint) register(r *protocol.Registration, l link) error {
	id := cm.ExecutorID(r.Executor)
	switch {
	case e.finishing:
		l.send(stopOrder(""))
		l.close()
		return nil
	case id == "" || r.Cores < 1:
		return fmt.Errorf("an executor needs an id and a core, and has %q and %d", id, r.Cores)
	case e.executors[id] != nil || e.gone.holds(id):
		return fmt.Errorf("the id %s has been used before", id)
	}
	info := cm.ExecutorInfo{
		ExecutorSpec: cm.ExecutorSpec{
			ID: id, Node: r.Node, Host: r.Host, Rack: r.Rack,
			Cores: int(r.Cores), MemoryBytes: e.capacity.MemoryBytes, Resources: ConvertResources[int](r.Resources),
		},
		ShuffleAddress: r.ShuffleAddress, NodeServesShuffle: r.NodeServesShuffle,
	}
	e.executors[id] = &executor{ExecutorInfo: info, link: l, loaded: map[int64]bool{}, lastActive: e.driver.Now()}
	e.offerable = append(e.offerable, id)
	if e.credentials != nil {
		l.send(credentialsOrder(e.credentials))
	}
	e.scheduler.ExecutorAdded(info)
	e.ReviveOffers()
	return nil
}

// receive passes on an executor's reports, unless it has been given up for lost.
func (e *Endpoint) receive(id cm.ExecutorID, reports ...*protocol.Report) {
	x := e.executors[id]
	if x == nil || len(reports) == 0 {
		return
	}
	for _, report := range reports {
		if report.Kind == protocol.Report_SUCCEEDED || report.Kind == protocol.Report_FAILED {
			e.failures = 0
		}
		e.scheduler.StatusUpdate(id, report)
	}
	x.lastActive = e.driver.Now()
}

// Send queues an order for one executor.
func (e *Endpoint) Send(id cm.ExecutorID, order *protocol.Order) {
	if x := e.executors[id]; x != nil {
		x.link.send(order)
	}
}

// SetCredentials sets environment variables on every executor, later ones too.
func (e *Endpoint) SetCredentials(variables map[string]string) {
	e.credentials = maps.Clone(variables)
	for _, x := range e.executors {
		x.link.send(credentialsOrder(e.credentials))
	}
}

// ReportProgress does nothing. A backend whose cluster can show progress overrides it.
func (*Endpoint) ReportProgress(cm.Progress) {}

// SetWaiting records why the cluster withholds executors. Any goroutine may call it.
func (e *Endpoint) SetWaiting(reason string) { e.waiting.Store(&reason) }

// Waiting returns what SetWaiting was last told.
func (e *Endpoint) Waiting() string {
	if reason := e.waiting.Load(); reason != nil {
		return *reason
	}
	return ""
}

func stopOrder(reason string) *protocol.Order {
	return &protocol.Order{Order: &protocol.Order_Stop{Stop: &protocol.Stop{Reason: reason}}}
}

func credentialsOrder(variables map[string]string) *protocol.Order {
	return &protocol.Order{Order: &protocol.Order_Credentials{Credentials: &protocol.Credentials{Variables: variables}}}
}

// ConvertResources changes the integer type of named amounts, to or from the wire's.
func ConvertResources[To, From int | int32 | int64](amounts map[string]From) map[string]To {
	if len(amounts) == 0 {
		return nil
	}
	converted := make(map[string]To, len(amounts))
	for name, amount := range amounts {
		converted[name] = To(amount)
	}
	return converted
}

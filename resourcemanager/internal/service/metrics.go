package service

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

// scrapeTimeout keeps a leader whose log is stuck from losing its other metrics too.
const scrapeTimeout = 2 * time.Second

type metrics struct {
	roundSeconds prometheus.Histogram
	waitSeconds  prometheus.Histogram
	granted      prometheus.Counter
	completed    map[api.ExitCause]prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, s *Service) *metrics {
	factory := promauto.With(registry)
	m := &metrics{
		roundSeconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "bobbin_scheduling_round_seconds", Help: "Time that the leader took to decide one round.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 8),
		}),
		waitSeconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "bobbin_scheduling_latency_seconds", Help: "Time from an application's ask, or its last grant, to its next committed grant.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 11),
		}),
		granted:   factory.NewCounter(prometheus.CounterOpts{Name: "bobbin_containers_granted_total", Help: "Containers granted while this manager led."}),
		completed: map[api.ExitCause]prometheus.Counter{},
	}
	completed := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "bobbin_containers_completed_total", Help: "Containers that ended while this manager led.",
	}, []string{"cause"})
	for cause, name := range api.ExitCause_name {
		m.completed[api.ExitCause(cause)] = completed.WithLabelValues(strings.ToLower(strings.TrimPrefix(name, "EXIT_CAUSE_")))
	}
	registry.MustRegister(totalsCollector{s})
	return m
}

func (m *metrics) count(round *leader.Round, sinceBegin time.Duration) {
	m.granted.Add(float64(round.Granted))
	for _, wait := range round.Waits {
		m.waitSeconds.Observe((wait + sinceBegin).Seconds())
	}
	for _, cause := range round.Exits {
		if counter := m.completed[cause]; counter != nil {
			counter.Inc()
		}
	}
}

var (
	applicationsDesc = prometheus.NewDesc("bobbin_applications", "Applications, with ended ones for as long as they are remembered.", []string{"state"}, nil)
	nodesDesc        = prometheus.NewDesc("bobbin_nodes", "Nodes that the cluster knows.", []string{"state"}, nil)
	containersDesc   = prometheus.NewDesc("bobbin_containers", "Containers that hold room on a node.", nil, nil)
	pendingDesc      = prometheus.NewDesc("bobbin_containers_pending", "Containers that are asked for and not yet granted.", nil, nil)
	capacityDescs    = newResourceDescs("bobbin_cluster_capacity", "on nodes that are not lost")
	allocatedDescs   = newResourceDescs("bobbin_cluster_allocated", "granted to containers")

	queueGuaranteeDescs   = newResourceDescs("bobbin_queue_guarantee", "guaranteed to a leaf queue", "queue")
	queueMaximumDescs     = newResourceDescs("bobbin_queue_maximum", "that a leaf queue may have at most", "queue")
	queueAllocatedDescs   = newResourceDescs("bobbin_queue_allocated", "granted in a leaf queue", "queue")
	queuePendingDescs     = newResourceDescs("bobbin_queue_pending", "asked for in a leaf queue and not yet granted", "queue")
	queueApplicationsDesc = prometheus.NewDesc("bobbin_queue_applications", "Unfinished applications in a leaf queue.", []string{"queue"}, nil)
)

type resourceDescs struct{ cores, memory, named *prometheus.Desc }

func newResourceDescs(prefix, which string, labels ...string) resourceDescs {
	return resourceDescs{
		cores:  prometheus.NewDesc(prefix+"_cores", "Cores "+which+".", labels, nil),
		memory: prometheus.NewDesc(prefix+"_memory_bytes", "Memory "+which+".", labels, nil),
		named:  prometheus.NewDesc(prefix+"_resources", "Named resources "+which+".", append([]string{"resource"}, labels...), nil),
	}
}

type gauges chan<- prometheus.Metric

func (g gauges) set(desc *prometheus.Desc, value int64, labels ...string) {
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func (g gauges) setResources(descs resourceDescs, amount *api.Resources, labels ...string) {
	g.set(descs.cores, amount.GetCores(), labels...)
	g.set(descs.memory, amount.GetMemoryBytes(), labels...)
	for name, count := range amount.GetNamed() {
		g.set(descs.named, count, append([]string{name}, labels...)...)
	}
}

// totalsCollector reports only on the leader, so that a sum over the managers is the cluster's figure.
type totalsCollector struct{ service *Service }

// Describe names nothing, since what is collected depends on who leads.
func (totalsCollector) Describe(chan<- *prometheus.Desc) {}

func (c totalsCollector) Collect(out chan<- prometheus.Metric) {
	lp, err := c.service.current()
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	totals, err := call(ctx, lp, true, func(l *leader.Leader) (leader.Totals, error) { return l.Totals(), nil })
	if err != nil {
		return
	}
	g := gauges(out)
	for state := api.ApplicationState_APPLICATION_STATE_ACCEPTED; state <= api.ApplicationState_APPLICATION_STATE_KILLED; state++ {
		g.set(applicationsDesc, int64(totals.Applications[state]), strings.ToLower(state.Text()))
	}
	for state := api.NodeState_NODE_STATE_RUNNING; state <= api.NodeState_NODE_STATE_LOST; state++ {
		g.set(nodesDesc, int64(totals.Nodes[state]), strings.ToLower(state.Text()))
	}
	g.set(containersDesc, totals.Containers)
	g.set(pendingDesc, totals.Pending)
	g.setResources(capacityDescs, totals.Capacity)
	g.setResources(allocatedDescs, totals.Allocated)
	for _, queue := range totals.Queues {
		if queue.Leaf {
			g.setResources(queueGuaranteeDescs, queue.Guarantee, queue.Name)
			g.setResources(queueMaximumDescs, queue.Maximum, queue.Name)
			g.setResources(queueAllocatedDescs, queue.Used, queue.Name)
			g.setResources(queuePendingDescs, queue.Pending, queue.Name)
			g.set(queueApplicationsDesc, int64(queue.Applications), queue.Name)
		}
	}
}

package scheduler

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func drawSize(t *rapid.T, most int64) *api.Resources {
	size := api.NewResources(rapid.Int64Range(1, most).Draw(t, "cores"), rapid.Int64Range(1, most).Draw(t, "GiB")<<30)
	if rapid.IntRange(0, 7).Draw(t, "gpu") == 7 {
		size.Named = map[string]int64{"gpu": rapid.Int64Range(1, 2).Draw(t, "gpus")}
	}
	return size
}

func drawConfig(t *rapid.T) *Config {
	queue := func() string {
		keys := []string{fmt.Sprint("weight: ", rapid.IntRange(1, 4).Draw(t, "weight"))}
		for _, key := range []string{
			"maximum: 60%", "order: fair", "placement: pack", "user-minimum: 30%", "user-maximum: 70%",
			"max-running: 2", "master-share: 100%", "preemption-grace: 1s",
		} {
			if rapid.IntRange(0, 3).Draw(t, key) == 3 {
				keys = append(keys, key)
			}
		}
		return strings.Join(keys, ", ")
	}
	last := rapid.SampledFrom([]string{"c", "c", "d"}).Draw(t, "last queue")
	text := fmt.Sprintf("queues: {team: {%s, queues: {a: {%s}, b: {%s}}}, %s: {%s}}", queue(), queue(), queue(), last, queue())
	return must(ParseConfig([]byte(text)))
}

// A model feeds two schedulers the same events, and keeps its own books from what they decide.
type model struct {
	s, twin *Scheduler
	now     time.Time
	nodes   map[string]Node
	apps    []Application
	asks    map[AppID][]Ask
	running []Placement
	notices map[ContainerID]time.Time
	killed  []ContainerID
}

func newModel(config *Config) *model {
	return &model{
		s: New(config), twin: New(config), now: epoch,
		nodes: map[string]Node{}, asks: map[AppID][]Ask{}, notices: map[ContainerID]time.Time{},
	}
}

func (m *model) both(event func(*Scheduler)) {
	event(m.s)
	event(m.twin)
}

func (m *model) setNode(n Node) {
	m.nodes[n.ID] = n
	m.both(func(s *Scheduler) { s.SetNode(n) })
}

func (m *model) submit(spec Application) bool {
	spec.ID, spec.Submitted = AppID(len(m.apps)), m.now
	queue, err := m.s.Admit(spec)
	if _, twinErr := m.twin.Admit(spec); err != nil || twinErr != nil {
		return false
	}
	spec.Queue = queue
	m.apps = append(m.apps, spec)
	m.both(func(s *Scheduler) { s.AddApplication(spec); s.AskMaster(spec.ID) })
	return true
}

func (m *model) setAsks(id AppID, asks []Ask) (err error) {
	m.both(func(s *Scheduler) { err = s.SetAsks(id, asks) })
	if err == nil {
		m.asks[id] = slices.Clone(asks)
	}
	return err
}

func (m *model) release(id ContainerID) {
	m.running = slices.DeleteFunc(m.running, func(p Placement) bool { return p.ID == id })
	m.both(func(s *Scheduler) { s.Release(id) })
}

func (m *model) used(counts func(Placement) bool) (sum *api.Resources) {
	for _, p := range m.running {
		if counts(p) {
			sum = sum.Plus(p.Size)
		}
	}
	return sum
}

// schedule runs a round and checks every decision in it.
func (m *model) schedule(t *rapid.T, limit int) Round {
	r := m.s.Schedule(m.now, limit)
	if twin := m.twin.Schedule(m.now, limit); !reflect.DeepEqual(r, twin) {
		t.Fatalf("the same events gave\n%v and\n%v", r, twin)
	}
	for _, p := range r.Placements {
		m.running = append(m.running, p)
		m.checkLimits(t, p)
		if p.Master {
			continue
		}
		n, k := m.nodes[p.Node], &m.asks[p.ID.App][p.Ask]
		if k.Count--; k.Count < 0 || slices.Contains(k.Excluded, n.ID) || len(k.Labels) > len(n.Labels) || k.Strict && n.Rack != k.Racks[0] {
			t.Fatalf("%v does not answer %+v", p, k)
		}
	}
	for _, p := range r.Placements {
		if !p.Master && m.asks[p.ID.App][p.Ask].Gang && m.asks[p.ID.App][p.Ask].Count > 0 {
			t.Fatalf("only a part of the gang of %v was placed", p)
		}
	}
	for _, p := range r.Notices {
		m.notices[p.ID] = p.Deadline
	}
	for _, p := range r.Kills {
		if slices.Contains(m.killed, p.ID) || strings.HasPrefix(p.Reason, "preempted") && !due(m.notices[p.ID], m.now) {
			t.Fatalf("%v is killed twice or without notice", p)
		}
		m.killed = append(m.killed, p.ID)
	}
	return r
}

func (m *model) checkLimits(t *rapid.T, p Placement) {
	within := func(what string, used, limit *api.Resources) {
		// A limit that was lowered may be passed already in a resource that this container does not use.
		if p.Size.Named == nil {
			used = api.NewResources(used.Cores, used.MemoryBytes)
		}
		if !used.FitsIn(limit) {
			t.Fatalf("%v takes %s to %s, past %s", p, what, used.Text(), limit.Text())
		}
	}
	if m.nodes[p.Node].Closed {
		t.Fatalf("%v is on a closed node", p)
	}
	within(p.Node, m.used(func(other Placement) bool { return other.Node == p.Node }), m.nodes[p.Node].Capacity)

	total := m.used(func(other Placement) bool { return m.nodes[other.Node].Closed })
	for _, n := range m.nodes {
		if !n.Closed {
			total = total.Plus(n.Capacity)
		}
	}
	part := func(f float64) *api.Resources {
		return &api.Resources{Cores: portion(f, total.Cores), MemoryBytes: portion(f, total.MemoryBytes), Named: map[string]int64{"gpu": portion(f, total.Named["gpu"])}}
	}
	a := m.apps[p.ID.App]
	var fraction func(q *queueConfig) float64
	fraction = func(q *queueConfig) float64 {
		if q == nil {
			return 1
		}
		return q.allowed * fraction(q.above)
	}
	leaf := m.s.Config().byName[a.Queue]
	for q := leaf; fraction(q) < 1; q = q.above {
		within(q.name, m.used(func(other Placement) bool { return strings.HasPrefix(m.apps[other.ID.App].Queue, q.name) }), part(fraction(q)))
	}
	if leaf.userMaximum < 1 {
		within(a.User, m.used(func(other Placement) bool {
			return m.apps[other.ID.App].Queue == a.Queue && m.apps[other.ID.App].User == a.User
		}), part(fraction(leaf)*leaf.userMaximum))
	}
}

// settle runs rounds until none is due, and checks that none leaves usable room idle.
func (m *model) settle(t *rapid.T, limit int) {
	for i := 0; due(m.schedule(t, limit).Wake, m.now); i++ {
		if i > 1000 {
			t.Fatal("the rounds do not end")
		}
	}
	for _, id := range slices.Sorted(maps.Keys(m.s.apps)) {
		if why := m.s.Explain(id); strings.Contains(why, "about to be placed") {
			t.Fatalf("application %d waits for nothing: %s", id, why)
		}
	}
}

func drawAsk(t *rapid.T, id int) Ask {
	k := Ask{ID: uint64(id), Count: rapid.IntRange(0, 12).Draw(t, "count"), Size: drawSize(t, 4)}
	switch rapid.IntRange(0, 9).Draw(t, "kind") {
	case 4, 5:
		k.Gang, k.Count = true, k.Count/3
	case 6:
		k.Labels = []string{"ssd"}
	case 7:
		k.Racks, k.Strict = []string{"0"}, true
	case 8:
		k.Excluded, k.Nodes = []string{"n0"}, []string{"n1"}
	}
	return k
}

func TestNoNodeOrQueueIsEverOvercommitted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(drawConfig(t))
		setNode := func(i int) {
			n := Node{ID: fmt.Sprint("n", i), Rack: fmt.Sprint(i % 2), Capacity: drawSize(t, 6).Plus(api.NewResources(2, 2<<30))}
			if n.Closed = rapid.IntRange(0, 7).Draw(t, "closed") == 7; i%3 == 0 {
				n.Labels = []string{"ssd"}
			}
			m.setNode(n)
		}
		for i := range rapid.IntRange(1, 5).Draw(t, "nodes") {
			setNode(i)
		}
		for range 150 {
			app := AppID(max(len(m.apps)-rapid.IntRange(1, 6).Draw(t, "app"), 0))
			switch event := rapid.Uint64().Draw(t, "event"); mix(event) % 20 {
			case 0:
				setNode(rapid.IntRange(0, 5).Draw(t, "node"))
			case 1:
				m.disturb(t, app)
			case 2, 3:
				spec := Application{User: fmt.Sprint(event % 3), Queue: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "queue"), Priority: int32(event % 2)}
				if rapid.Bool().Draw(t, "managed") {
					spec.Master = drawSize(t, 2)
				}
				m.submit(spec)
			case 4, 5, 6, 7:
				asks := []Ask{drawAsk(t, 0), drawAsk(t, 1)}
				if old := m.asks[app]; old != nil && rapid.Bool().Draw(t, "only the count") {
					count := asks[0].Count
					asks = slices.Clone(old)
					asks[0].Count = count
				}
				_ = m.setAsks(app, asks) // a refusal changes nothing
			case 8, 9, 10:
				if len(m.running) > 0 {
					m.release(rapid.SampledFrom(m.running).Draw(t, "container").ID)
				}
			case 11, 12:
				for _, id := range m.killed {
					m.release(id)
				}
			default:
				m.now = m.now.Add(rapid.SampledFrom([]time.Duration{0, time.Second, 2 * time.Second, 20 * time.Second}).Draw(t, "time"))
				m.settle(t, rapid.SampledFrom([]int{100, 2}).Draw(t, "limit"))
			}
			if err := m.s.audit(); err != nil {
				t.Fatal(err)
			}
		}
		for _, a := range m.apps {
			m.s.RemoveApplication(a.ID)
		}
		for _, p := range m.running {
			m.s.Release(p.ID)
		}
		m.s.Schedule(m.now, 1)
		if left := len(m.s.apps) + len(m.s.containers) + len(m.s.holds) + len(m.s.wanted) + len(m.s.root.needs); left > 0 {
			t.Fatalf("%d entries are left when all has ended", left)
		}
	})
}

// disturb causes one of the rarer events.
func (m *model) disturb(t *rapid.T, app AppID) {
	switch rapid.IntRange(0, 4).Draw(t, "disturbance") {
	case 4:
		spec := Application{ID: app, Queue: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "queue"), Priority: 1}
		m.both(func(s *Scheduler) {
			if queue, err := s.UpdateApplication(spec); err == nil {
				m.apps[app].Queue = queue
			}
		})
	case 0:
		m.both(func(s *Scheduler) { s.RemoveApplication(app) })
	case 1:
		m.both(func(s *Scheduler) { s.AskMaster(app) })
	case 2:
		config := drawConfig(t)
		m.both(func(s *Scheduler) { s.SetConfig(config) })
	default:
		id := fmt.Sprint("n", rapid.IntRange(0, 5).Draw(t, "node"))
		m.running = slices.DeleteFunc(m.running, func(p Placement) bool { return p.Node == id })
		delete(m.nodes, id)
		m.both(func(s *Scheduler) { s.RemoveNode(id) })
	}
}

// Each application here holds its master until its executors have run, as real ones do.
func TestEveryAdmittedApplicationFinishes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(drawConfig(t))
		for i := range rapid.IntRange(1, 3).Draw(t, "nodes") {
			m.setNode(Node{ID: fmt.Sprint("n", i), Capacity: api.NewResources(rapid.Int64Range(1, 6).Draw(t, "cores"), rapid.Int64Range(2, 8).Draw(t, "GiB")<<30)})
		}
		work := map[AppID]*Ask{}
		for i := range 30 {
			spec := Application{
				User: fmt.Sprint(i % 2), Queue: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "queue"),
				Master: api.NewResources(1, rapid.Int64Range(1, 2).Draw(t, "master")<<29), Executor: drawSize(t, 3),
			}
			k := &Ask{Count: rapid.IntRange(1, 3).Draw(t, "executors"), Size: spec.Executor}
			if _, err := m.s.Admit(spec); err != nil {
				continue
			}
			if _, _ = m.twin.Admit(spec); rapid.Bool().Draw(t, "keeps its need to itself") {
				spec.Executor = nil
			}
			m.submit(spec)
			work[AppID(len(m.apps)-1)] = k
		}
		for second := 0; len(work) > 0; second++ {
			if m.now = m.now.Add(time.Second); second > 2000 {
				for id := range work {
					t.Log(id, m.s.Explain(id))
				}
				t.Fatalf("%d applications never finish", len(work))
			}
			m.settle(t, 100)
			for _, p := range slices.Clone(m.running) {
				id, k := p.ID.App, work[p.ID.App]
				switch killed := slices.Contains(m.killed, p.ID); {
				case k == nil || !p.Master && m.asks[id] == nil:
					m.release(p.ID)
				case killed && p.Master:
					m.release(p.ID)
					delete(m.asks, id)
					m.both(func(s *Scheduler) { s.AskMaster(id) })
				case p.Master && m.asks[id] == nil:
					_ = m.setAsks(id, []Ask{*k})
				case killed:
					m.release(p.ID)
					_ = m.setAsks(id, []Ask{{Count: m.asks[id][0].Count + 1, Size: k.Size}})
				case !p.Master && mix(p.ID.Seq+uint64(id)+uint64(second))%3 == 0:
					m.release(p.ID)
					if k.Count--; k.Count == 0 {
						delete(work, id)
						m.both(func(s *Scheduler) { s.RemoveApplication(id) })
					}
				}
			}
		}
	})
}

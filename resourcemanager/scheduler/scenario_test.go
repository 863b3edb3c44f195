package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

var epoch = time.Unix(1_000_000, 0)

// TestScenarios runs the files in testdata; -rewrite brings their output up to date.
//
// A "queues" block applies a queue file, and "reset" starts a new cluster, with a queue file if
// it has one. In a "do" block each line is one of these, and "run" alone calls Schedule:
//
//	node ID... size=S [rack=R] [labels=(L,...)] [closed]    remove ID
//	submit APP... [user=U] [groups=] [queue=Q] [master=S [labels=]] [executor=S] [priority=P] [deadline=D] [lifetime=D]
//	ask APP... n=N [size=S] [labels=] [nodes=] [racks=] [exclude=] [strict] [gang] [pack]
//	release APP.SEQ...    finish APP...    retry APP    failover
//	run [for=D] [limit=N] [quiet]    why APP...    usage    largest QUEUE...
//	update APP [queue=Q] [priority=P] [lifetime=D]
//
// A size S is CORES[/MEMORY[/NAME:N]]. A killed container is released at once.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		sc := newScenario(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			sc.out.Reset()
			switch d.Cmd {
			case "reset":
				sc = newScenario(t)
				sc.s.SetConfig(must(ParseConfig([]byte(d.Input))))
			case "queues":
				sc.applyQueues(d.Input)
			case "do":
				for line := range strings.Lines(d.Input) {
					sc.do(line)
				}
			default:
				t.Fatalf("unknown block %q", d.Cmd)
			}
			return sc.out.String()
		})
	})
}

type scenario struct {
	t   *testing.T
	s   *Scheduler
	now time.Time
	out strings.Builder
	// These are what the log would hold.
	nodes   []Node
	apps    map[AppID]*Application
	running []Placement
}

func newScenario(t *testing.T) *scenario {
	return &scenario{t: t, s: New(must(ParseConfig(nil))), now: epoch, apps: map[AppID]*Application{}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (sc *scenario) say(format string, args ...any) { fmt.Fprintf(&sc.out, format+"\n", args...) }

func (sc *scenario) applyQueues(text string) {
	config, err := ParseConfig([]byte(text))
	if err != nil {
		sc.say("refused: %v", err)
		return
	}
	for _, change := range sc.s.Config().Diff(config) {
		sc.say("%s", change)
	}
	if stranded := sc.s.Stranded(config); len(stranded) > 0 {
		sc.say("strands the applications of %v", stranded)
	}
	sc.s.SetConfig(config)
}

// options holds a line's KEY=VALUE arguments and its flags.
type options map[string][]string

func (o options) has(key string) bool              { _, ok := o[key]; return ok }
func (o options) text(key, fallback string) string { return cmp.Or(strings.Join(o[key], ""), fallback) }
func (o options) number(key, fallback string) int  { return must(strconv.Atoi(o.text(key, fallback))) }
func (o options) duration(key string) time.Duration {
	return must(time.ParseDuration(o.text(key, "0s")))
}

func (o options) size(key, fallback string) *api.Resources {
	if o.text(key, fallback) == "" {
		return nil
	}
	parts := strings.Split(o.text(key, fallback), "/")
	size := api.NewResources(must(strconv.ParseInt(parts[0], 10, 64)), 0)
	if len(parts) > 1 {
		size.MemoryBytes = must(units.ParseSize(parts[1]))
	}
	if len(parts) > 2 {
		name, amount, _ := strings.Cut(parts[2], ":")
		size.Named = map[string]int64{name: must(strconv.ParseInt(amount, 10, 64))}
	}
	return size
}

func (sc *scenario) do(line string) {
	command, args, err := datadriven.ParseLine(line)
	if err != nil {
		sc.t.Fatal(err)
	}
	o, subjects := options{}, []string{}
	for _, arg := range args {
		if len(arg.Vals) > 0 || slices.Contains([]string{"closed", "strict", "gang", "pack", "quiet"}, arg.Key) {
			o[arg.Key] = arg.Vals
		} else {
			subjects = append(subjects, arg.Key)
		}
	}
	switch command {
	case "run":
		sc.run(o)
	case "usage":
		sc.usage()
	case "failover":
		sc.failover()
	default:
		for _, subject := range subjects {
			sc.doTo(subject, command, o)
		}
	}
	if err := sc.s.audit(); err != nil {
		sc.t.Fatalf("after %q: %v", line, err)
	}
}

func (sc *scenario) doTo(subject, command string, o options) {
	var id ContainerID
	_, _ = fmt.Sscanf(subject, "%d.%d", &id.App, &id.Seq) // a subject may be a node or lack the second part
	switch command {
	case "node":
		n := Node{ID: subject, Host: subject + ".example", Rack: o.text("rack", ""), Labels: o["labels"], Capacity: o.size("size", ""), Closed: o.has("closed")}
		sc.nodes = append(sc.nodes, n)
		sc.s.SetNode(n)
	case "remove":
		sc.s.RemoveNode(subject)
	case "submit":
		sc.submit(id.App, o)
	case "ask":
		k := Ask{
			Count: o.number("n", "1"), Size: o.size("size", "1"), Labels: o["labels"], Nodes: o["nodes"], Racks: o["racks"],
			Excluded: o["exclude"], Strict: o.has("strict"), Gang: o.has("gang"),
		}
		if o.has("pack") {
			k.Strategy = Pack
		}
		if err := sc.s.SetAsks(id.App, []Ask{k}); err != nil {
			sc.say("app%d refused: %v", id.App, err)
		}
	case "release":
		sc.release(func(p Placement) bool { return p.ID == id })
	case "finish":
		sc.s.RemoveApplication(id.App)
		delete(sc.apps, id.App)
		sc.release(func(p Placement) bool { return p.ID.App == id.App })
	case "update":
		spec := *sc.apps[id.App]
		spec.Queue, spec.Priority, spec.Lifetime = o.text("queue", spec.Queue), int32(o.number("priority", "0")), o.duration("lifetime")
		if _, err := sc.s.UpdateApplication(spec); err != nil {
			sc.say("app%d refused: %v", id.App, err)
		}
	case "largest":
		sc.say("%s: %s", subject, must(sc.s.Largest(subject)).Text())
	case "retry":
		sc.s.AskMaster(id.App)
	case "why":
		sc.say("app%d: %s", id.App, cmp.Or(sc.s.Explain(id.App), "not waiting"))
	default:
		sc.t.Fatalf("unknown command %q", command)
	}
}

func (sc *scenario) submit(id AppID, o options) {
	spec := Application{
		ID: id, Name: fmt.Sprint("app", id), User: o.text("user", "alice"), Groups: o["groups"], MasterLabels: o["labels"], Queue: o.text("queue", ""),
		Priority: int32(o.number("priority", "0")), Submitted: sc.now, Master: o.size("master", ""), Executor: o.size("executor", ""),
		StartDeadline: o.duration("deadline"), Lifetime: o.duration("lifetime"),
	}
	queue, err := sc.s.Admit(spec)
	if err != nil {
		sc.say("app%d refused: %v", id, err)
		return
	}
	if queue != cmp.Or(spec.Queue, DefaultQueue) {
		sc.say("app%d goes to %s", id, queue)
	}
	spec.Queue, sc.apps[id] = queue, &spec
	sc.s.AddApplication(spec)
	sc.s.AskMaster(id)
}

func (sc *scenario) release(matches func(Placement) bool) {
	sc.running = slices.DeleteFunc(sc.running, func(p Placement) bool {
		if matches(p) {
			sc.s.Release(p.ID)
		}
		return matches(p)
	})
}

// run schedules as the leader's loop would: now, and whenever a round asks to be woken.
func (sc *scenario) run(o options) {
	end := sc.now.Add(o.duration("for"))
	for {
		r := sc.s.Schedule(sc.now, o.number("limit", "1000"))
		at, placed := sc.now.Sub(epoch), []string{}
		for _, p := range r.Placements {
			sc.apps[p.ID.App].LastSeq = p.ID.Seq
			placed = append(placed, fmt.Sprintf("%d.%d%s@%s", p.ID.App, p.ID.Seq, map[bool]string{true: "m"}[p.Master], p.Node))
		}
		if sc.running = append(sc.running, r.Placements...); len(placed) > 0 && !o.has("quiet") {
			sc.say("%v place %s", at, strings.Join(placed, " "))
		}
		for _, p := range r.Notices {
			sc.say("%v notice %d.%d until %v", at, p.ID.App, p.ID.Seq, p.Deadline.Sub(epoch))
		}
		for _, p := range r.Kills {
			sc.say("%v kill %d.%d: %s", at, p.ID.App, p.ID.Seq, p.Reason)
			sc.release(func(running Placement) bool { return running.ID == p.ID })
		}
		for _, e := range r.Evictions {
			sc.say("%v evict app%d: %s", at, e.App, e.Reason)
		}
		if len(r.Kills) > 0 {
			continue
		}
		if !due(r.Wake, end) {
			sc.now = end
			return
		}
		sc.now = r.Wake
	}
}

func (sc *scenario) usage() {
	for _, q := range sc.s.Queues()[1:] {
		var users []string
		for _, u := range must(sc.s.Queue(q.Name)).Users {
			users = append(users, fmt.Sprintf(" %s=%d", u.Name, u.Used.Cores))
		}
		sc.say("%s: %s (%s), masters %d%s", q.Name, q.Used.Text(), percent(q.UsedShare), q.Masters.Cores, strings.Join(users, ""))
	}
}

func (sc *scenario) failover() {
	sc.s = New(sc.s.Config())
	for _, n := range sc.nodes {
		sc.s.SetNode(n)
	}
	for _, id := range slices.Sorted(maps.Keys(sc.apps)) {
		sc.s.AddApplication(*sc.apps[id])
	}
	for _, p := range sc.running {
		sc.s.Recover(p)
	}
}

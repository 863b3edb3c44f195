//go:build compat

package compat_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/compat"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// replies holds each field of each reply, under a name such as running.report.Queue.
type replies map[string]string

// incidental is what differs between any two clusters, with what stands for it.
var incidental = [][2]string{
	{`container_(e\d+_)?\d+_\d+_\d+_\d+`, "CONTAINER"},
	{`appattempt_\d+_\d+`, "ATTEMPT"},
	{`application_\d+_\d+`, "APPLICATION"},
	{`\b(localhost|127\.0\.0\.1)\b`, "HOST"},
	{`HOST:\d+`, "ADDRESS"},
	{`\b1\d{12}\b|\d{4}-\d\d-\d\dT[\d:.+-]+|\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun) (\w+ \d+ [\d:]+ \S+ \d+|\S+ \d\d:\S+)`, "TIME"},
	{`\d+ (MB-|vcore-)?seconds`, "SECONDS"},
}

func (r replies) put(name, value string) {
	for _, pair := range incidental {
		value = regexp.MustCompile(pair[0]).ReplaceAllString(value, pair[1])
	}
	if strings.HasSuffix(name, "Percentage") { // YARN works them out in single precision.
		value, _, _ = strings.Cut(value, ".")
	}
	r[name] = strings.TrimSpace(value)
}

// probe runs Probe.java, and returns its replies and the application that it left running.
func (c *cluster) probe(name string, spawn func(argv ...string) *testcluster.Process, conf string) (replies, string) {
	dir := filepath.Dir(c.WriteFile(name+"/scratch", ""))
	jar := must(c.tools.Jar(c.t.Context(), "Probe", "yarn"))(c.t)
	result := c.succeed(spawn("java", "-cp", conf+":"+jar+":"+c.tools.ClientPath(), "Probe", dir))
	got := replies{}
	for line := range strings.Lines(result.Stdout) {
		if name, value, ok := strings.Cut(line, "\t"); ok {
			got.put(name, value)
		}
	}
	return got, string(must(os.ReadFile(filepath.Join(dir, "live")))(c.t))
}

func TestSameRepliesAsYARN(t *testing.T) {
	c := start(t, testcluster.Options{Nodes: 1}, "yarn", "rest")
	capacity := compat.Source("capacity-scheduler.xml")
	c.MustRun("queue", "apply", c.WriteFile("queues.yaml", c.MustRun("queue", "import", c.WriteFile("capacity-scheduler.xml", capacity))))
	ours, live := c.probe("bobbin", c.spawn, c.conf)
	c.probeREST(ours, c.bobbinREST(), live)

	yarn, err := c.tools.StartYARN(t.Context(), compat.YARNOptions{
		Dir: filepath.Dir(c.WriteFile("daemons/scratch", "")), Cores: 4, MiB: 8192, CapacityConfig: capacity,
		JavaOptions: strings.Fields(strings.SplitN(quickJava, "=", 2)[1]),
	})
	t.Cleanup(yarn.Stop)
	if err != nil {
		t.Fatal(err)
	}
	theirs, live := c.probe("yarn", func(argv ...string) *testcluster.Process {
		return c.With(quickJava, "HADOOP_USER_NAME=admin").SpawnProgram(argv[0], argv[1:]...)
	}, yarn.ConfDir)
	c.probeREST(theirs, rest{manager: yarn.ManagerURL, node: yarn.NodeURL}, live)
	compare(t, ours, theirs)
}

// compare lets replies differ only as testdata/differences.txt says, and has no line there go stale.
func compare(t *testing.T, ours, theirs replies) {
	unused := map[*regexp.Regexp]bool{}
	for line := range strings.Lines(string(must(os.ReadFile("testdata/differences.txt"))(t))) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			kind, names, _ := strings.Cut(line, " ")
			unused[regexp.MustCompile("^"+kind+" (?:"+strings.TrimSpace(names)+")$")] = true
		}
	}
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	same := 0
	for _, name := range slices.Sorted(maps.Keys(all)) {
		mine, other := ours.show(name), theirs.show(name)
		if mine == other {
			same++
			continue
		}
		kind, excused := "differs", false
		if mine == none {
			kind = "omitted"
		} else if other == none {
			kind = "added"
		}
		for excuse := range unused {
			if excuse.MatchString(kind + " " + name) {
				excused, unused[excuse] = true, false
			}
		}
		if !excused {
			t.Errorf("%s: Bobbin %s, YARN %s", name, mine, other)
		}
	}
	for excuse, stale := range unused {
		if stale {
			t.Errorf("nothing differs at %s", excuse)
		}
	}
	t.Logf("%d of %d fields are the same", same, len(all))
}

const none = "has none"

func (r replies) show(name string) string {
	if value, present := r[name]; present {
		return fmt.Sprintf("%.300q", value)
	}
	return none
}

package capacity

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/units"
)

// queue is one of YARN's, while it is converted.
type queue struct {
	path   string // as in root.etl.nightly
	parent *queue
	// Fractions of the cluster.
	guarantee, maximum float64
	// submitters includes those of the queues above, as in YARN.
	submitters []string
	// Of the largest container. Zero is no limit.
	mib, cores float64
	// share is how it stands to its siblings, as a key and a value of the queue file.
	share [2]string
}

// number takes a property. YARN's -1 stands for no limit, and so for none.
func (c *converter) number(name string) (value float64, set bool) {
	text, set := c.take(name)
	value, err := strconv.ParseFloat(text, 64)
	if set && (err != nil || math.IsNaN(value) || math.Abs(value) > math.MaxInt32) {
		c.fail(name, text, "a number")
	}
	return value, set && value >= 0
}

// setting is number for a queue. The root also takes the scheduler's own property of that name.
func (c *converter) setting(q *queue, name string) (value float64, set bool) {
	if value, set = c.number(q.path + "." + name); !set && q.parent == nil {
		return c.number(name)
	}
	return value, set
}

func decimal(value float64) string {
	return strconv.FormatFloat(math.Round(value*1e4)/1e4, 'f', -1, 64)
}

func (c *converter) convert(q *queue) mapping {
	m := newMapping()
	if q.parent != nil {
		m.set(q.share[0], q.share[1])
		c.maximum(q, m)
	} else {
		c.take("root.capacity")
		c.take("root.maximum-capacity")
	}
	c.limits(q, m)
	c.largest(q, m)
	c.switches(q, m)
	c.access(q, m)
	list, _ := c.take(q.path + ".queues")
	names := split(list)
	if c.queues += len(names); c.queues > maxQueues {
		c.fail(q.path+".queues", list, "fewer queues")
	}
	if len(names) == 0 || c.err != nil {
		return m
	}
	children := newMapping()
	for i, child := range c.divide(q, names) {
		children.add(names[i], c.convert(child).Node)
	}
	m.add("queues", children.Node)
	return m
}

var absoluteMemory = regexp.MustCompile(`^\[.*\bmemory\s*=\s*(\d+)\s*[,\]]`)

// divide reads the children's capacities, which are all percentages, all weights or all amounts.
func (c *converter) divide(q *queue, names []string) []*queue {
	children := make([]*queue, len(names))
	var total float64
	for i, name := range names {
		child := &queue{path: q.path + "." + name, parent: q, maximum: q.maximum, submitters: q.submitters, mib: q.mib, cores: q.cores}
		property := child.path + ".capacity"
		text, _ := c.take(property)
		digits, weighted := strings.CutSuffix(text, "w")
		match := absoluteMemory.FindStringSubmatch(text)
		if match != nil {
			digits = match[1]
			c.leaveOut(property, text, "shares are relative, so its memory became a weight")
		}
		value, err := strconv.ParseFloat(cmp.Or(digits, "0"), 64)
		if err != nil || !(value >= 0 && value < math.MaxInt64) {
			c.fail(property, text, "a percentage, a weight such as 2w, or an amount such as [memory=8192,vcores=4]")
		}
		switch {
		case match != nil:
			child.share = [2]string{"weight", decimal(max(value/1024, 0.001))}
		case weighted:
			child.share = [2]string{"weight", decimal(max(value, 0.001))}
		default:
			child.share = [2]string{"guarantee", decimal(value) + "%"}
		}
		children[i], child.guarantee, total = child, value, total+value
	}
	for _, child := range children {
		if total > 0 {
			child.guarantee *= q.guarantee / total
		} else { // YARN allows that under a parent that has nothing either.
			child.share = [2]string{"weight", "1"}
		}
	}
	return children
}

func (c *converter) maximum(q *queue, m mapping) {
	name := q.path + ".maximum-capacity"
	if text := strings.TrimSpace(c.properties[name]); strings.HasPrefix(text, "[") {
		c.take(name)
		c.leaveOut(name, text, "a maximum is a percentage")
	} else if percent, set := c.number(name); set && percent < 100 {
		m.set("maximum", decimal(percent)+"%")
		q.maximum *= percent / 100
	}
}

func (c *converter) limits(q *queue, m mapping) {
	if fraction, set := c.setting(q, "maximum-am-resource-percent"); set {
		m.set("master-share", decimal(100*fraction)+"%")
	}
	if percent, set := c.setting(q, "minimum-user-limit-percent"); set {
		m.set("user-minimum", decimal(percent)+"%")
	}
	// YARN multiplies the guarantee, where Bobbin takes a part of the maximum.
	name := q.path + ".user-limit-factor"
	if factor, set := c.number(name); set && (factor*q.guarantee == 0 || c.properties[q.path+".queues"] != "") {
		c.leaveOut(name, decimal(factor), "it applies only to a leaf with a guarantee")
	} else if part := factor * q.guarantee / q.maximum; set && part < 1 {
		m.set("user-maximum", decimal(100*part)+"%")
	}
	if count, set := c.setting(q, "maximum-applications"); set {
		m.set("max-applications", decimal(min(count, 1e6)))
	}
	if count, set := c.number(q.path + ".max-parallel-apps"); set && count <= 1e6 {
		m.set("max-running", decimal(count))
	}
	if seconds, set := c.number(q.path + ".maximum-application-lifetime"); set && seconds > 0 {
		m.set("lifetime", (time.Duration(seconds) * time.Second).String())
	}
}

func (c *converter) largest(q *queue, m mapping) {
	mib, hasMemory := c.number(q.path + ".maximum-allocation-mb")
	cores, hasCores := c.number(q.path + ".maximum-allocation-vcores")
	if hasMemory {
		q.mib = mib
	}
	if hasCores {
		q.cores = cores
	}
	if hasMemory || hasCores {
		size := newMapping()
		size.set("cores", decimal(cmp.Or(q.cores, 1e6))) // The queue file wants both.
		size.set("memory", fmt.Sprintf("%.0fm", cmp.Or(q.mib, float64(64*units.GiB*1024/units.MiB))))
		m.add("largest-container", size.Node)
	}
}

func (c *converter) switches(q *queue, m mapping) {
	name := q.path + ".ordering-policy"
	if policy, set := c.take(name); strings.EqualFold(policy, "fifo") || strings.EqualFold(policy, "fair") {
		m.set("order", strings.ToLower(policy))
	} else if set {
		c.leaveOut(name, policy, "the orders are fifo and fair")
	}
	if state, _ := c.take(q.path + ".state"); strings.EqualFold(state, "STOPPED") {
		m.set("stopped", "true")
	}
	if disabled, set := c.take(q.path + ".disable_preemption"); set {
		m.set("preemptible", strconv.FormatBool(!strings.EqualFold(disabled, "true")))
	}
}

// names takes an access list: users, a space, then groups. One space alone is nobody.
func (c *converter) names(property string) (names []string, set bool) {
	text := c.properties[property]
	trimmed, _ := c.take(property)
	if trimmed != "" && strings.HasPrefix(strings.TrimLeft(text, " \t"), "\n") {
		text = trimmed // On a line of its own, the spaces before it are only indentation.
	}
	if trimmed == "*" {
		return []string{"*"}, true
	}
	users, groups, _ := strings.Cut(text, " ")
	names = split(users)
	for _, group := range split(groups) {
		names = append(names, "@"+group)
	}
	return names, text != ""
}

func (c *converter) access(q *queue, m mapping) {
	name := q.path + ".acl_submit_applications"
	switch names, set := c.names(name); {
	case !set && q.parent == nil:
		q.submitters = []string{"*"}
	case slices.Contains(q.submitters, "*"):
		if set && !slices.Contains(names, "*") {
			c.leaveOut(name, strings.Join(names, ","), "a queue above lets everyone submit, so YARN ignores it too")
		}
	case set:
		q.submitters = slices.Compact(slices.Sorted(slices.Values(slices.Concat(q.submitters, names))))
		m.addList("submit", q.submitters)
	}
	name = q.path + ".acl_administer_queue"
	if names, _ := c.names(name); slices.Contains(names, "*") {
		c.leaveOut(name, "*", "it would let everyone kill any application and read its logs")
	} else if len(names) > 0 {
		m.addList("admin", names)
	}
}

// Package capacity converts the configuration of YARN's capacity scheduler to a queue file.
package capacity

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin-cluster/bobbin/internal/hadoopconf"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

const prefix = "yarn.scheduler.capacity."

// maxQueues is past the scheduler's own limit, which gives the better message.
const maxQueues = 10_000

// converter takes properties out as it uses them, so that what remains was not carried over.
type converter struct {
	properties map[string]string // by name, less the prefix
	notes      []string
	queues     int
	err        error
}

// Convert reads a capacity-scheduler.xml. The notes name each thing that it left out or changed.
func Convert(from io.Reader) (queueFile []byte, notes []string, err error) {
	properties, err := hadoopconf.Read(from)
	if err != nil {
		return nil, nil, err
	}
	c := &converter{properties: map[string]string{}}
	for _, p := range properties {
		c.properties[strings.TrimPrefix(p.Name, prefix)] = p.Value
	}
	if strings.TrimSpace(c.properties["root.queues"]) == "" {
		return nil, nil, errors.New("it has no " + prefix + "root.queues: is it a capacity-scheduler.xml?")
	}
	root := c.convert(&queue{path: scheduler.RootQueue, guarantee: 1, maximum: 1})
	if rules := c.rules(); len(rules) > 0 {
		root.add("rules", &yaml.Node{Kind: yaml.SequenceNode, Content: rules})
	}
	if c.err != nil {
		return nil, nil, c.err
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(root.Node), encoder.Close()); err != nil {
		return nil, nil, err
	}
	if _, err := scheduler.ParseConfig(text.Bytes()); err != nil {
		_, cause, _ := strings.Cut(err.Error(), ": ") // Its line is of a file that the user has not seen.
		return nil, nil, fmt.Errorf("the queues cannot be converted: %s", cmp.Or(cause, err.Error()))
	}
	for _, name := range slices.Sorted(maps.Keys(c.properties)) {
		if value := strings.TrimSpace(c.properties[name]); value != "" {
			c.leaveOut(name, value, "Bobbin has no such setting")
		}
	}
	return text.Bytes(), append(c.notes, "Where the file is silent, Bobbin's defaults apply: queues preempt, one user may fill a queue, and masters may take half of it."), nil
}

// take returns a property's value, without its spaces.
func (c *converter) take(name string) (value string, set bool) {
	value = strings.TrimSpace(c.properties[name])
	delete(c.properties, name)
	return value, value != ""
}

func (c *converter) leaveOut(name, value, why string) {
	c.notes = append(c.notes, fmt.Sprintf("Not carried over: %s = %.200s (%s)", name, value, why))
}

func (c *converter) fail(name, value, wanted string) {
	if c.err == nil {
		c.err = fmt.Errorf("%.200q is %.80q; it must be %s", prefix+name, value, wanted)
	}
}

// rules converts mappings such as u:alice:etl, g:analysts:adhoc and u:%user:users.%user.
func (c *converter) rules() (rules []*yaml.Node) {
	mappings, _ := c.take("queue-mappings")
	for _, mapping := range split(mappings) {
		parts := strings.Split(strings.ReplaceAll(mapping, " ", ""), ":")
		if len(parts) != 3 || parts[0] != "u" && parts[0] != "g" {
			c.fail("queue-mappings", mapping, "like u:alice:etl or g:analysts:adhoc")
			return nil
		}
		who, target := parts[1], strings.ReplaceAll(parts[2], "%user", "{user}")
		if strings.Contains(target, "%") {
			c.leaveOut("queue-mappings", mapping, "a rule cannot name a queue after a group")
			continue
		}
		rule := newMapping()
		if parts[0] == "g" {
			rule.addList("users", []string{"@" + who})
		} else if who != "%user" {
			rule.addList("users", []string{who})
		}
		rule.set("queue", target)
		rules = append(rules, rule.Node)
	}
	return rules
}

func split(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// mapping is YAML that keeps its order.
type mapping struct{ *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }

func scalar(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func (m mapping) add(key string, value *yaml.Node) { m.Content = append(m.Content, scalar(key), value) }
func (m mapping) set(key, value string)            { m.add(key, scalar(value)) }

func (m mapping) addList(key string, items []string) {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: item})
	}
	m.add(key, list)
}

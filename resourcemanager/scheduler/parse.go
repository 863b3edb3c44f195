package scheduler

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin-cluster/bobbin/internal/suggest"
)

// Bounds on a queue file.
const (
	MaxConfigBytes = 256 << 10
	maxQueues      = 1000
	maxDepth       = 8
	maxNameLength  = 63
)

// configVersion is the newest format of the queue file.
const configVersion = 1

// sumTolerance lets three guarantees of 33.3% pass for a whole.
const sumTolerance = 0.0011

var queueName = regexp.MustCompile(fmt.Sprintf(`^[a-zA-Z0-9][a-zA-Z0-9_-]{0,%d}$`, maxNameLength-1))

// ParseConfig reads and checks a whole queue file. An error names the line at fault.
// A file that defines no queues, such as an empty one, has the single queue "default".
func ParseConfig(text []byte) (*Config, error) {
	if len(text) > MaxConfigBytes {
		return nil, fmt.Errorf("the queue file is larger than the limit of %d KiB", MaxConfigBytes>>10)
	}
	top, err := readDocument(text)
	if err != nil {
		return nil, err
	}
	// The version comes first, since a newer file may have keys that are unknown here.
	for i := 0; top.Kind == yaml.MappingNode && i < len(top.Content); i += 2 {
		if value := top.Content[i+1]; top.Content[i].Value == "version" && value.Value != printed(configVersion) {
			return nil, errorAt(value.Line, "the file has version %q, but this Bobbin reads version %d", value.Value, configVersion)
		}
	}
	fields, err := readFields(top, "the queue file", slices.Concat(queueKeys()[3:], []string{"version", "rules"})...)
	if err != nil {
		return nil, err
	}
	c := &Config{root: defaultQueue(), byName: map[string]*queueConfig{}}
	if err := c.readQueue(c.root, fields); err != nil {
		return nil, err
	}
	if len(c.root.queues) == 0 {
		_ = c.readQueue(c.root.addChild(DefaultQueue), nil) // no fields, so no error
		c.root.queues[0].guaranteed = 1
	}
	if err := c.readRules(fields["rules"]); err != nil {
		return nil, err
	}
	return c, nil
}

// queueKeys lists the keys of a queue. The first three compare it with its siblings, so the root lacks them.
func queueKeys() (keys []string) {
	for _, s := range settings {
		keys = append(keys, s.key)
	}
	return append(keys, "queues")
}

func readDocument(text []byte) (*yaml.Node, error) {
	top := &yaml.Node{}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return nil, fmt.Errorf("%s (the file must be YAML, indented with spaces and not tabs)", strings.TrimPrefix(err.Error(), "yaml: "))
		case isEmpty(document.Content[0]):
		case !isEmpty(top):
			return nil, errorAt(document.Line, "a second document begins here; a queue file is one")
		default:
			top = document.Content[0]
		}
	}
}

func (q *queueConfig) addChild(name string) *queueConfig {
	child := &queueConfig{name: name, above: q, allowed: 1, weight: 1, inherited: q.inherited}
	if q.above != nil {
		child.name = q.name + "." + name
	}
	q.queues = append(q.queues, child)
	return child
}

func (c *Config) readQueue(q *queueConfig, fields map[string]*yaml.Node) error {
	q.at, q.lines = len(c.all), map[string]int{}
	c.all, c.byName[q.name] = append(c.all, q), q
	for _, s := range settings {
		if n := fields[s.key]; n != nil {
			q.lines[s.key] = n.Line
			if err := s.read(q, n); err != nil {
				return err
			}
		}
	}
	if q.above != nil && q.above.stopped {
		q.stopped = true
	}
	children, err := readEntries(fields["queues"], "queues")
	if err != nil || len(children) == 0 {
		return err
	}
	for _, child := range children {
		switch name := child.key.Value; {
		case !queueName.MatchString(name) || name == RootQueue:
			return errorAt(child.key.Line, "%q cannot name a queue: use up to %d letters, digits, - and _, and not %q", name, maxNameLength, RootQueue)
		case len(c.all) > maxQueues:
			return errorAt(child.key.Line, "more than %d queues", maxQueues)
		case strings.Count(q.name, ".")+1 >= maxDepth:
			return errorAt(child.key.Line, "queues are nested more than %d deep", maxDepth)
		}
		below := q.addChild(child.key.Value)
		fields, err := readFields(child.value, "queue "+below.name, queueKeys()...)
		if err != nil {
			return err
		}
		if err := c.readQueue(below, fields); err != nil {
			return err
		}
	}
	return q.divideGuarantee()
}

// divideGuarantee checks the children's guarantees. If none has one, it divides by weight.
func (q *queueConfig) divideGuarantee() error {
	var sum, weights float64
	var terms []string
	line := 0
	for _, child := range q.queues {
		sum, weights = sum+child.guaranteed, weights+child.weight
		if at := child.lines["guarantee"]; at > 0 {
			line, terms = at, append(terms, child.name+" "+percent(child.guaranteed))
		}
	}
	if line > 0 && math.Abs(sum-1) > sumTolerance {
		if len(terms) > 6 {
			terms = append(terms[:5], "...")
		}
		return errorAt(line, "the guarantees under %s add up to %s, not 100%% (%s)", q.name, percent(sum), strings.Join(terms, ", "))
	}
	for _, child := range q.queues {
		switch {
		case line == 0:
			child.guaranteed = min(child.weight/weights, child.allowed)
		case child.guaranteed > child.allowed:
			return errorAt(child.lines["maximum"], "the maximum of queue %s, %s, is below its guarantee of %s",
				child.name, percent(child.allowed), percent(child.guaranteed))
		default:
			child.guaranteed = min(child.guaranteed/sum, child.allowed)
		}
	}
	return nil
}

func (c *Config) readRules(n *yaml.Node) error {
	if isEmpty(n) {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return errorAt(n.Line, "rules must be a list, each with users and a queue")
	}
	for _, item := range n.Content {
		fields, err := readFields(item, "a rule", "users", "queue")
		if err != nil {
			return err
		}
		target := fields["queue"]
		if isEmpty(target) || target.Kind != yaml.ScalarNode {
			return errorAt(item.Line, "a rule needs the name of a queue; put one with %s in quotes", userPlaceholder)
		}
		r := rule{users: []string{everyone}, queue: target.Value}
		if users := fields["users"]; users != nil {
			if r.users, err = readNames("users", users); err != nil {
				return err
			}
		}
		if !strings.Contains(r.queue, userPlaceholder) {
			if _, err := c.findLeaf(r.queue); err != nil {
				return errorAt(target.Line, "%v", err)
			}
		}
		c.rules = append(c.rules, r)
	}
	return nil
}

// readNames reads a list, or one value with commas or spaces between the names.
func readNames(what string, n *yaml.Node) ([]string, error) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	names := []string{}
	for _, item := range items {
		if item.Kind != yaml.ScalarNode || isEmpty(item) {
			return nil, errorAt(item.Line, "%s must be a list of names, such as [alice, \"@etl\"] or []", what)
		}
		names = append(names, strings.FieldsFunc(item.Value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })...)
	}
	return names, nil
}

type pair struct{ key, value *yaml.Node }

// readEntries reads a mapping, in the order of the file.
func readEntries(n *yaml.Node, what string) ([]pair, error) {
	switch {
	case isEmpty(n):
		return nil, nil
	case n.Kind == yaml.AliasNode:
		return nil, errorAt(n.Line, "aliases are not supported; put shared settings on a parent queue")
	case n.Kind != yaml.MappingNode:
		return nil, errorAt(n.Line, "%s must be a mapping, written as NAME: VALUE lines", what)
	}
	var pairs []pair
	seen := map[string]int{}
	for entry := range slices.Chunk(n.Content, 2) {
		key := entry[0]
		if first := seen[strings.ToLower(key.Value)]; first > 0 {
			return nil, errorAt(key.Line, "%q is in %s twice; the first is on line %d", key.Value, what, first)
		}
		seen[strings.ToLower(key.Value)] = key.Line
		pairs = append(pairs, pair{key, entry[1]})
	}
	return pairs, nil
}

// readFields reads a mapping that has only the given keys, in any letter case.
func readFields(n *yaml.Node, what string, keys ...string) (map[string]*yaml.Node, error) {
	pairs, err := readEntries(n, what)
	fields := map[string]*yaml.Node{}
	for _, entry := range pairs {
		key := strings.ToLower(entry.key.Value)
		if !slices.Contains(keys, key) {
			return nil, errorAt(entry.key.Line, "in %s, %v", what, suggest.Unknown("key", entry.key.Value, keys))
		}
		fields[key] = entry.value
	}
	return fields, err
}

func isEmpty(n *yaml.Node) bool { return n == nil || n.IsZero() || n.Tag == "!!null" }

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", cmp.Or(line, 1), fmt.Sprintf(format, args...))
}

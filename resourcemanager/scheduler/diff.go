package scheduler

import (
	"cmp"
	"fmt"
	"strings"
)

// Diff lists what changes from c to next, a line each: + adds, - removes and ~ alters.
func (c *Config) Diff(next *Config) (changes []string) {
	for _, q := range c.all {
		if next.byName[q.name] == nil {
			changes = append(changes, "- queue "+q.name)
		}
	}
	for _, q := range next.all {
		old := c.byName[q.name]
		if old == nil {
			changes = append(changes, fmt.Sprintf("+ queue %s (%s)", q.name, strings.Join(q.ownSettings(), "; ")))
			continue
		}
		for _, s := range settings {
			// A setting that a queue inherits before and after is shown where it is set.
			inherits := q.above != nil && s.key != "guarantee" && q.lines[s.key]+old.lines[s.key] == 0
			if was, is := s.show(old), s.show(q); was != is && !inherits {
				changes = append(changes, altered("queue "+q.name+": "+s.key, was, is))
			}
		}
	}
	for i := range max(len(c.rules), len(next.rules)) {
		if was, is := c.ruleText(i), next.ruleText(i); was != is {
			changes = append(changes, altered(fmt.Sprintf("rule %d:", i+1), was, is))
		}
	}
	return changes
}

func altered(what, was, is string) string {
	return fmt.Sprintf("~ %s %s -> %s", what, cmp.Or(was, "none"), cmp.Or(is, "none"))
}

func (q *queueConfig) ownSettings() (texts []string) {
	for _, s := range settings {
		if value := s.show(q); value != "" && (s.key == "guarantee" || q.lines[s.key] > 0) {
			texts = append(texts, s.key+" "+value)
		}
	}
	return texts
}

func (c *Config) ruleText(i int) string {
	if i >= len(c.rules) {
		return ""
	}
	return strings.Join(c.rules[i].users, ", ") + " to " + c.rules[i].queue
}

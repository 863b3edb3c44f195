package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/suggest"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Names with a meaning of their own in a queue file.
const (
	// RootQueue is the parent of all queues. Full names leave it out.
	RootQueue = "root"
	// DefaultQueue takes the applications that name no queue and match no rule.
	DefaultQueue = "default"

	everyone        = "*"
	groupPrefix     = "@"
	userPlaceholder = "{user}"

	orderFIFO = "fifo"
	orderFair = "fair"
)

// Config is a valid tree of queues with its rules. It never changes, so it may be shared.
type Config struct {
	root *queueConfig
	// all lists the tree, parents first.
	all    []*queueConfig
	byName map[string]*queueConfig
	rules  []rule
}

// A rule chooses the queue for the applications of some users that name none.
type rule struct {
	users []string
	queue string
}

type queueConfig struct {
	name   string
	at     int
	above  *queueConfig
	queues []*queueConfig
	// lines holds where in the file each of its keys is.
	lines map[string]int

	// guaranteed is a fraction of the parent's guarantee, and allowed of the parent's maximum.
	guaranteed, allowed, weight float64
	maxApplications, maxRunning int
	admin                       []string
	inherited
}

// inherited holds the settings that a queue takes from its parent unless it has its own.
type inherited struct {
	order                                 string
	strategy                              Strategy
	masterShare, userMinimum, userMaximum float64
	largest                               *api.Resources
	lifetime, startDeadline, grace        time.Duration
	preemptible, stopped                  bool
	submit                                []string
}

func defaultQueue() *queueConfig {
	return &queueConfig{
		name: RootQueue, guaranteed: 1, allowed: 1, weight: 1, maxApplications: 10_000,
		inherited: inherited{
			order: orderFIFO, strategy: Spread, masterShare: 0.5, userMinimum: 1, userMaximum: 1,
			grace: 15 * time.Second, preemptible: true, submit: []string{everyone},
		},
	}
}

// CanAdminister reports whether a user, or one of the user's groups, is an admin of the queue, or of one above it.
func (c *Config) CanAdminister(user string, groups []string, queue string) bool {
	for q := c.byName[queue]; q != nil; q = q.above {
		if lists(q.admin, user, groups) {
			return true
		}
	}
	return false
}

// lists reports whether a list of users and groups includes the user.
func lists(list []string, user string, groups []string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		if group, ok := strings.CutPrefix(entry, groupPrefix); ok {
			return slices.Contains(groups, group)
		}
		return entry == everyone || entry == user
	})
}

// find takes a full name, with or without "root.", or a last part that only one queue has.
func (c *Config) find(name string) (*queueConfig, error) {
	if q := c.byName[strings.TrimPrefix(name, RootQueue+".")]; q != nil {
		return q, nil
	}
	var matches []string
	for _, q := range c.all {
		if strings.HasSuffix(q.name, "."+name) {
			matches = append(matches, q.name)
		}
	}
	switch len(matches) {
	case 0:
		return nil, suggest.Unknown("queue", name[:min(len(name), maxDepth*maxNameLength)], c.root.leafNames())
	case 1:
		return c.byName[matches[0]], nil
	default:
		return nil, fmt.Errorf("queue %q could be %s or %s; give the full name", name, matches[0], matches[1])
	}
}

func (c *Config) findLeaf(name string) (*queueConfig, error) {
	q, err := c.find(name)
	if err == nil && len(q.queues) > 0 {
		return nil, fmt.Errorf("queue %s is a parent; name a queue below it, such as %s", q.name, q.leafNames()[0])
	}
	return q, err
}

// queueFor returns the leaf that the user named, or else that of the first rule that applies,
// or else the default or only one.
func (c *Config) queueFor(user string, groups []string, name string) (*queueConfig, error) {
	if name != "" {
		return c.findLeaf(name)
	}
	for _, r := range c.rules {
		if !lists(r.users, user, groups) {
			continue
		}
		if q, err := c.findLeaf(strings.ReplaceAll(r.queue, userPlaceholder, user)); err == nil {
			return q, nil
		}
	}
	if q, err := c.findLeaf(DefaultQueue); err == nil {
		return q, nil
	}
	leaves := c.root.leafNames()
	if len(leaves) > 1 {
		return nil, fmt.Errorf("no rule chooses a queue for user %s and there is no default; name one with --queue, such as %s", user, leaves[0])
	}
	return c.byName[leaves[0]], nil
}

func (q *queueConfig) leafNames() (names []string) {
	if len(q.queues) == 0 {
		return []string{q.name}
	}
	for _, child := range q.queues {
		names = append(names, child.leafNames()...)
	}
	return names
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

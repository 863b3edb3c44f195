package scheduler

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Admit's errors match one of these, or else mean that the request itself is wrong.
var (
	// ErrDenied means that the user may not submit to the queue.
	ErrDenied = errors.New("permission denied")
	// ErrFull means that the queue takes no more applications for now.
	ErrFull = errors.New("no new applications")
)

var errNegativeTime = errors.New("a start deadline or a lifetime cannot be negative")

// Bounds on the labels that a request names.
const (
	maxLabels      = 32
	maxLabelLength = 253
)

// Admit returns the full name of the queue that takes an application, or the reason why none does.
// An empty Queue is filled in by the rules. Admit enters nothing.
func (s *Scheduler) Admit(spec Application) (string, error) {
	config, err := s.config.queueFor(spec.User, spec.Groups, spec.Queue)
	if err != nil {
		return "", err
	}
	leaf := s.leaves[config.name]
	if !lists(leaf.submit, spec.User, spec.Groups) && !s.config.CanAdminister(spec.User, spec.Groups, leaf.name) {
		return "", fmt.Errorf("%w: user %s may not submit to %s", ErrDenied, spec.User, leaf.title)
	}
	if leaf.stopped {
		return "", fmt.Errorf("%w: %s is stopped", ErrFull, leaf.title)
	}
	for q := leaf; q != nil; q = q.up {
		if q.maxApplications > 0 && q.apps >= q.maxApplications {
			return "", fmt.Errorf("%w: %s has %s, which is its limit", ErrFull, q.title, text.Counted(q.apps, "application"))
		}
		// The cluster's last places are kept for those who have few, so that no one user can shut the others out.
		if kept := q.maxApplications / 10; q.up == nil && kept > 0 && q.apps >= q.maxApplications-kept {
			if own := s.applicationsOf(spec.User); own >= kept {
				return "", fmt.Errorf("%w: user %s has %s, and the cluster's last %d places are for users with fewer than %[4]d",
					ErrFull, spec.User, text.Counted(own, "application"), kept)
			}
		}
	}
	if spec.StartDeadline < 0 || spec.Lifetime < 0 {
		return "", errNegativeTime
	}
	if spec.Master != nil {
		err = s.checkFit(leaf, "the master", spec.Master, slices.Concat(spec.Labels, spec.MasterLabels), 1)
	}
	if err == nil && spec.Executor != nil {
		err = s.checkFit(leaf, "an executor", spec.Executor, spec.Labels, 1)
	}
	if err == nil && spec.Executor != nil {
		err = s.checkTogether(leaf, &spec, need{s.shapeOf(spec.Executor, spec.Labels), 1})
	}
	if err != nil {
		return "", err
	}
	return leaf.name, nil
}

func (s *Scheduler) applicationsOf(user string) (count int) {
	for _, leaf := range s.leaves {
		if u := leaf.users[user]; u != nil {
			count += u.apps
		}
	}
	return count
}

// checkFit refuses count containers at once that an empty cluster could not run in the queue.
// While there is no node at all, the cluster is taken to be starting, and any size may wait.
func (s *Scheduler) checkFit(q *queue, what string, size *api.Resources, labels []string, count int) error {
	if err := size.Validate(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if len(labels) > maxLabels || slices.ContainsFunc(labels, func(l string) bool { return len(l) > maxLabelLength }) {
		return fmt.Errorf("%s may name %d labels of %d bytes each at most", what, maxLabels, maxLabelLength)
	}
	for _, name := range sortedKeys(size.GetNamed()) {
		if amount := size.GetNamed()[name]; amount > 0 && !slices.Contains(s.dimensions, name) && (len(s.nodes) > 0 || len(s.dimensions) >= maxDimensions) {
			return fmt.Errorf("%s needs %s, but no node has any; the cluster has %s",
				what, api.ResourceText(name, amount), s.dimensions.resources(s.installed).Text())
		}
	}
	if q.largest != nil && (size.Cores > q.largest.Cores || size.MemoryBytes > q.largest.MemoryBytes) {
		return fmt.Errorf("%s needs %s, but the largest container allowed in %s is %s", what, size.Text(), q.title, q.largest.Text())
	}
	if len(s.nodes) == 0 {
		return nil
	}
	v := s.dimensions.vector(size)
	switch times, largest := s.timesInstalled(v, labels, count); {
	case largest == nil:
		return fmt.Errorf("%s needs a node with %s, but none of %s has that", what, labelsText(labels), text.Counted(len(s.nodes), "node"))
	case times == 0:
		return fmt.Errorf("%s needs %s, but the largest node has %s", what, size.Text(), largest.Capacity.Text())
	case times < count:
		return fmt.Errorf("a gang needs %d containers of %s at once, but the nodes can hold only %d", count, size.Text(), times)
	case count > 1:
		what = fmt.Sprintf("a gang of %d", count)
	}
	return s.checkMaximum(q, what+" needs", vector{}.plus(v, count))
}

// timesInstalled counts, up to enough, how often a size fits on the nodes that have the labels.
// It also returns the one of those that comes nearest to holding it.
func (s *Scheduler) timesInstalled(size vector, labels []string, enough int) (times int, largest *node) {
	nearest := -1.0
	for _, n := range s.nodes {
		if !n.hasLabels(labels) {
			continue
		}
		if times += size.timesIn(n.capacity); times >= enough {
			return times, n
		}
		if part := size.partIn(n.capacity); part > nearest {
			largest, nearest = n, part
		}
	}
	return times, largest
}

func (s *Scheduler) checkMaximum(q *queue, what string, size vector) error {
	whose, fraction := q.title, q.maximum
	if size.fitsIn(s.installed.portion(fraction)) {
		whose, fraction = "one user in "+q.title, q.maximum*q.userMaximum
	}
	if limit := s.installed.portion(fraction); !size.fitsIn(limit) {
		return fmt.Errorf("%s %s, but the maximum of %s is %s", what, s.dimensions.resources(size).Text(), whose, s.dimensions.resources(limit).Text())
	}
	return nil
}

// checkTogether refuses a need for which the application's own master would leave no room.
func (s *Scheduler) checkTogether(q *queue, spec *Application, nd need) error {
	if len(s.nodes) == 0 || spec.Master == nil {
		return nil
	}
	master := s.masterShape(spec)
	what, both := "the master and "+text.Counted(nd.count, "executor")+" need", master.size.plus(nd.size, nd.count)
	if !s.fitTogether(master, nd, true) {
		return fmt.Errorf("%s %s at once, which does not fit on %s with %s", what,
			s.dimensions.resources(both).Text(), text.Counted(len(s.nodes), "node"), s.dimensions.resources(s.installed).Text())
	}
	return s.checkMaximum(q, what, both)
}

// fitTogether reports whether empty nodes could hold a master and its need.
func (s *Scheduler) fitTogether(master *shape, nd need, closedToo bool) bool {
	times, leastLoss := 0, math.MaxInt
	for _, n := range s.nodes {
		if n.Closed && !closedToo {
			continue
		}
		alone, beside := 0, 0
		if n.hasLabels(nd.labels) {
			alone, beside = nd.size.timesIn(n.capacity), nd.size.timesIn(n.capacity.plus(master.size, -1))
		}
		if master.size.fitsIn(n.capacity) && n.hasLabels(master.labels) {
			leastLoss = min(leastLoss, alone-beside)
		}
		if times += alone; times-leastLoss >= nd.count {
			return true
		}
	}
	return false
}

func labelsText(labels []string) string {
	if len(labels) == 1 {
		return fmt.Sprintf("the label %q", labels[0])
	}
	return fmt.Sprintf("the labels %q", strings.Join(labels, ","))
}

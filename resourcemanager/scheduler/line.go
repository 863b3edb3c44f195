package scheduler

import (
	"cmp"
	"container/heap"
)

// compareApps orders the applications of one queue. Under FIFO order all shares are zero.
func compareApps(a, b *app) int {
	switch {
	case a.Priority != b.Priority:
		return cmp.Compare(b.Priority, a.Priority)
	case a.share != b.share:
		return cmp.Compare(a.share, b.share)
	default:
		return cmp.Compare(a.ID, b.ID)
	}
}

// A line is a heap of waiting applications.
type line struct {
	user *user
	apps []*app
	// members also counts those that have stepped out for the rest of a round.
	members int
	doneIn  uint64
}

func (l *line) Len() int           { return len(l.apps) }
func (l *line) Less(i, j int) bool { return compareApps(l.apps[i], l.apps[j]) < 0 }

func (l *line) Swap(i, j int) {
	l.apps[i], l.apps[j] = l.apps[j], l.apps[i]
	l.apps[i].at, l.apps[j].at = i, j
}

func (l *line) Push(x any) {
	a := x.(*app)
	a.at, l.apps = len(l.apps), append(l.apps, a)
}

func (l *line) Pop() any {
	last := len(l.apps) - 1
	a := l.apps[last]
	a.at, l.apps[last], l.apps = -1, nil, l.apps[:last]
	return a
}

func (l *line) join(a *app) {
	heap.Push(l, a)
	if l.members++; l.members == 1 {
		l.user.queue.lines = append(l.user.queue.lines, l)
	}
	for q := l.user.queue; q != nil; q = q.up {
		q.waiting++
	}
}

func (l *line) leave(a *app) {
	if a.at >= 0 {
		heap.Remove(l, a.at)
	}
	if l.members--; l.members == 0 {
		l.user.queue.lines = without(l.user.queue.lines, l)
	}
	for q := l.user.queue; q != nil; q = q.up {
		q.waiting--
	}
}

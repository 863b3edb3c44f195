package scheduler

import (
	"cmp"
	"container/heap"
	"fmt"
)

type queue struct {
	// waiting counts the applications here or below that want a container.
	waiting int
	// doneIn is the last round in which nothing more could be placed here.
	doneIn uint64
	// turn orders siblings, lowest first.
	turn float64
	account
	*queueConfig
	up       *queue
	children []*queue
	// apps counts the applications here or below, and running those that have had a container.
	apps, running int
	// borrowing says, during a check, that containers of this leaf may be preempted.
	borrowing bool

	users map[string]*user
	// lines holds those of the users' lines that have an application waiting.
	lines []*line
}

// A user is the account and the waiting applications of one user in one leaf queue.
type user struct {
	account
	name  string
	queue *queue
	apps  int
	// Applications wait in separate lines for a first master, another master, a first container
	// without a master, and more containers. A limit then stops a whole line, however long it is.
	starting, restarting, unmanaged, growing line
}

func (s *Scheduler) addQueue(config *queueConfig, up *queue) *queue {
	q := &queue{queueConfig: config, up: up, users: map[string]*user{}}
	q.account = account{title: "queue " + config.name, guarantee: 1, maximum: 1, needs: map[need]int{}}
	if up != nil {
		q.parent = &up.account
		q.guarantee = up.guarantee * config.guaranteed
		q.maximum = up.maximum * config.allowed
		up.children = append(up.children, q)
	}
	s.queues = append(s.queues, q)
	if len(config.queues) == 0 {
		s.leaves[config.name] = q
	}
	for _, child := range config.queues {
		s.addQueue(child, q)
	}
	return q
}

func (q *queue) user(name string) *user {
	u := q.users[name]
	if u == nil {
		u = &user{name: name, queue: q}
		u.account = account{
			parent: &q.account, title: fmt.Sprintf("user %s in %s", name, q.title),
			maximum: q.maximum * q.userMaximum, needs: map[need]int{},
		}
		u.starting.user, u.restarting.user, u.unmanaged.user, u.growing.user = u, u, u, u
		q.users[name] = u
	}
	return u
}

// forget counts one application less, and drops the user with the last.
func (u *user) forget() {
	if u.apps--; u.apps == 0 {
		delete(u.queue.users, u.name)
	}
}

// limits returns the lowest account with a maximum of its own.
func (u *user) limits() *account {
	if u.queue.userMaximum < 1 {
		return &u.account
	}
	return u.parent
}

// updateShares follows a change in the books of a user and of the queues above.
func (s *Scheduler) updateShares(u *user) {
	u.updateShare(s.total)
	for q := u.queue; q.up != nil; q = q.up {
		q.updateTurn(s.total)
	}
}

// updateTurn puts queues below their guarantee first, by how far below they are.
// The others follow by what they borrow for their weight.
func (q *queue) updateTurn(total vector) {
	q.updateShare(total)
	if q.share < q.guarantee-slack {
		q.turn = q.share/q.guarantee - 1
	} else {
		q.turn = max(q.share-q.guarantee, 0) / q.weight
	}
}

// nextChild returns the child whose turn it is, if any has more to place in this round.
func (q *queue) nextChild(round uint64) (next *queue) {
	for _, child := range q.children {
		if child.waiting > 0 && child.doneIn != round && (next == nil || child.turn < next.turn) {
			next = child
		}
	}
	return next
}

// userLimit returns the share of the cluster at which a user lets the leaf's other users go first.
func (q *queue) userLimit() float64 {
	return max(1/float64(len(q.users)), q.userMinimum)*max(q.guarantee, q.share) - slack
}

// nextLine returns the line whose first application is next in a leaf. Users within their limit
// come first. The others take only what those leave, the one who has least first.
func (q *queue) nextLine(round uint64) (next *line) {
	limit := q.userLimit()
	excess := func(l *line) float64 {
		if q.userMinimum == 1 || l.user.share < limit {
			return 0
		}
		return l.user.share
	}
	for _, l := range q.lines {
		if len(l.apps) == 0 || l.doneIn == round {
			continue
		}
		if next == nil || cmp.Or(cmp.Compare(excess(l), excess(next)), compareApps(l.apps[0], next.apps[0])) < 0 {
			next = l
		}
	}
	return next
}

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

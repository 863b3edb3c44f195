package scheduler

import "fmt"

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
	// shapes counts the asks of each shape that wait in this leaf.
	shapes map[*shape]int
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

func newQueue(config *queueConfig, up *queue) *queue {
	q := &queue{queueConfig: config, up: up, users: map[string]*user{}, shapes: map[*shape]int{}}
	q.account = account{title: "queue " + config.name, needs: map[need]int{}}
	if up == nil {
		q.title = "the cluster"
	} else {
		q.parent = &up.account
	}
	return q
}

func (s *Scheduler) addQueue(config *queueConfig, up *queue) *queue {
	q := newQueue(config, up)
	q.guarantee, q.maximum = 1, 1
	if up != nil {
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

func (q *queue) countShape(sh *shape, change int) {
	if q.shapes[sh] += change; q.shapes[sh] == 0 {
		delete(q.shapes, sh)
	}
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
	limit, least := q.userLimit(), 0.0
	for _, l := range q.lines {
		if len(l.apps) == 0 || l.doneIn == round {
			continue
		}
		excess := l.user.share
		if q.userMinimum == 1 || excess < limit {
			excess = 0
		}
		if next == nil || excess < least || excess == least && compareApps(l.apps[0], next.apps[0]) < 0 {
			next, least = l, excess
		}
	}
	return next
}

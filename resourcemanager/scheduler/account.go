package scheduler

// An account is the books of a queue, or of one user in a leaf queue. A container is charged to
// its user's account and to every account above it.
type account struct {
	parent *account
	// title names it in explanations.
	title string
	// guarantee and maximum are fractions of the cluster.
	guarantee, maximum float64

	used vector
	// held is set aside by holds; claimed is the part of it that preemption is freeing.
	held, claimed vector
	// leaving is the part of used that is being preempted.
	leaving vector
	// share is the dominant share of what is used or held.
	share float64

	// masters is what the masterCount masters that are not leaving use. needs counts what their
	// applications must be able to get in order to finish.
	masters     vector
	masterCount int
	needs       map[need]int
}

// capped reports whether the maximum can bind before the nodes are full.
func (a *account) capped() bool { return a.maximum < 1 }

func (a *account) within(ancestor *account) bool {
	for ; a != nil; a = a.parent {
		if a == ancestor {
			return true
		}
	}
	return false
}

func (a *account) updateShare(total vector) {
	a.share = dominantShare(total, total, func(d int) int64 { return a.used.at(d) + a.held.at(d) })
}

// exceeded returns a resource in which count more of size, on top of taken, pass a fraction
// of the cluster, or -1.
func (s *Scheduler) exceeded(fraction float64, size vector, count int, taken func(d int) int64) int {
	for d, amount := range size {
		if amount > 0 && taken(d)+int64(count)*amount > portion(fraction, s.total.at(d)) {
			return d
		}
	}
	return -1
}

// An obstacle is a limit that stands in an ask's way. The zero value is none.
type obstacle struct {
	kind      obstacleKind
	account   *account
	queue     *queue
	dimension int
}

type obstacleKind int

const (
	none obstacleKind = iota
	atMaximum
	atMaxRunning
	atMasterShare
	noRoomForWork
)

// overMaximum returns the first maximum that count containers for the ask would pass.
// Unless it jumps the holds of other asks, they count as used.
func (s *Scheduler) overMaximum(k *ask, count int, jumpHolds bool) obstacle {
	for a := k.app.user.limits(); a != nil && a.capped(); a = a.parent {
		d := s.exceeded(a.maximum, k.size, count, func(d int) int64 {
			if jumpHolds {
				return a.used.at(d)
			}
			return a.used.at(d) + a.held.at(d) - int64(k.held)*k.size[d]
		})
		if d >= 0 {
			return obstacle{kind: atMaximum, account: a, dimension: d}
		}
	}
	return obstacle{}
}

package tasks

// commitKey spans a stage's attempts, since tasks of an old one may still be running.
type commitKey struct{ stage, partition int }

func (a *attempt) commitKey() commitKey { return commitKey{a.Set.Stage, a.Partition} }

// grantCommit lets the first attempt that asks publish a partition, and no other
// unless that one fails.
func (s *Scheduler) grantCommit(a *attempt) bool {
	holder := s.committers[a.commitKey()]
	granted := holder == a || holder == nil && a.abandoned == ""
	if granted {
		s.committers[a.commitKey()] = a
	}
	a.deniedCommit = !granted
	return granted
}

// releaseCommit ends an attempt's right. If it succeeded, no attempt that was running
// beside it may follow it; if not, one that was turned away runs again.
func (s *Scheduler) releaseCommit(a *attempt, succeeded bool) {
	if len(s.committers) == 0 || s.committers[a.commitKey()] != a {
		return
	}
	delete(s.committers, a.commitKey())
	if !succeeded {
		if live, index, ok := s.locate(a.Set.Stage, a.Partition); ok {
			s.requeue(live, index)
		}
		return
	}
	for _, rival := range s.attemptsWhere(func(b *attempt) bool { return b.commitKey() == a.commitKey() }) {
		s.abandon(rival, "another copy has committed")
	}
	s.PartitionDone(a.Set.Stage, a.Partition)
}

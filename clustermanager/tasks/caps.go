package tasks

import "math"

// taskCap counts the attempts of all the sets that name it. Those that are queued count
// too, since their executors start them unasked.
type taskCap struct{ assigned, sets int }

func (s *Scheduler) joinCaps(set *set) {
	for _, spec := range set.Caps {
		if s.caps[spec.Name] == nil {
			s.caps[spec.Name] = &taskCap{}
		}
		s.caps[spec.Name].sets++
		set.caps = append(set.caps, s.caps[spec.Name])
	}
}

func (s *Scheduler) leaveCaps(set *set) {
	for i, c := range set.caps {
		if c.sets--; c.sets == 0 {
			delete(s.caps, set.Caps[i].Name)
		}
	}
	set.caps = nil
}

// assign counts an attempt in or, with sign -1, out.
func (s *set) assign(sign int) {
	s.assigned += sign
	for _, c := range s.caps {
		c.assigned += sign
	}
}

// allowance is how many more attempts the set may have, beyond those promised to others.
func (s *set) allowance(promised map[*taskCap]int) int {
	if s.paused {
		return 0
	}
	allowed := math.MaxInt
	for i, c := range s.caps {
		allowed = min(allowed, max(s.Caps[i].Tasks-c.assigned-promised[c], 0))
	}
	return allowed
}

// Pause stops, or resumes, the launching of a stage's tasks.
func (s *Scheduler) Pause(stage int, paused bool) {
	for _, set := range s.stages[stage] {
		set.paused = paused
	}
	s.backend.ReviveOffers()
}

package dag

import (
	"slices"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// mostShown bounds a progress report.
const mostShown = 16

type progress struct {
	cm.StageProgress
	// running is nil once the attempt has ended.
	running *stage
}

func (p *progress) conclude(st *stage) {
	p.Done, p.running = p.Total-st.missing, nil
}

// show adds a stage's new attempt to the report, in place of an older one or of the
// stage that ended first.
func (s *Scheduler) show(st *stage) {
	p := &progress{cm.StageProgress{Label: st.String(), Total: len(st.done)}, st}
	st.latest.progress = p
	s.shown = slices.DeleteFunc(s.shown, func(old *progress) bool { return old.Label == p.Label })
	if i := slices.IndexFunc(s.shown, func(old *progress) bool { return old.running == nil }); i >= 0 && len(s.shown) >= mostShown {
		s.shown = slices.Delete(s.shown, i, i+1)
	}
	if len(s.shown) < mostShown {
		s.shown = append(s.shown, p)
	}
}

// Progress describes the latest stages. Running says how many tasks of one hold cores.
func (s *Scheduler) Progress(running func(stage int) int) []cm.StageProgress {
	report := make([]cm.StageProgress, len(s.shown))
	for i, p := range s.shown {
		report[i] = p.StageProgress
		if st := p.running; st != nil {
			report[i].Done, report[i].Running = p.Total-st.missing, running(st.id)
		}
	}
	return report
}

package commands

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/internal/text"
)

// A summary is for reading, and must fit an application's diagnostics.
const (
	mostSummaryLines = 40
	mostRangesShown  = 30
	mostItemsShown   = 3
	mostItemBytes    = 80
)

// conclude tells how the work went. Interrupted is why the driver stopped, and halted why the steps did.
func (r *run) conclude(interrupted, halted error, took time.Duration) error {
	r.printer.Say("")
	total := r.tasks()
	good, bad := r.ledger.count(0, total)
	if good == total && halted == nil {
		if !r.lone() {
			r.say("%s succeeded in %s", text.Counted(total, "task"), took.Round(time.Millisecond))
		}
		return nil
	}
	if only := r.steps[0]; r.lone() {
		if bad > 0 {
			return appmaster.Exit(only.code, fmt.Errorf("%s failed: %s", r.id, r.ledger.reason(r.ledger.states[0])))
		}
		return cmp.Or(halted, only.fault())
	}

	headline := fmt.Sprintf("of %s, %d succeeded", text.Counted(total, "task"), good)
	if bad > 0 {
		headline += fmt.Sprintf(", %d failed", bad)
	}
	if rest := total - good - bad; rest > 0 {
		headline += fmt.Sprintf(", %d did not run to an end", rest)
	}
	var lines []string
	if halted != nil && interrupted == nil {
		lines = append(lines, halted.Error())
	}
	for _, s := range r.steps {
		lines = append(lines, s.summary(halted != nil)...)
	}
	if over := len(lines) - mostSummaryLines; over > 0 {
		lines = append(lines[:mostSummaryLines], "and "+text.Counted(over, "more line"))
	}
	summary := strings.Join(append([]string{headline}, lines...), "\n  ") + fmt.Sprintf("\n`bobbin app retry %s` runs what has not succeeded", r.id)
	if interrupted != nil {
		r.say("%s", summary)
		return interrupted
	}
	return errors.New(summary)
}

// fault is the job's error without the names of the job and its one stage, which mean nothing here.
func (s *stepRun) fault() error {
	err := s.err
	for range 2 {
		err = cmp.Or(errors.Unwrap(err), err)
	}
	return err
}

func (s *stepRun) summary(halted bool) (lines []string) {
	prefix := ""
	if s.step.Name != "" {
		prefix = s.step.Name + ": "
	}
	if !s.started && !halted {
		unmet := s.needed[slices.IndexFunc(s.needed, func(other *stepRun) bool { return !other.succeeded() })]
		return []string{fmt.Sprintf("%sskipped, as it needs %s", prefix, unmet.step.Name)}
	}
	if s.err != nil && !halted {
		lines = append(lines, prefix+s.fault().Error())
	}
	l := s.run.ledger
	byState := map[state][]int{}
	var states []state
	for _, position := range l.pick(s.first, s.step.tasks(), func(s state) bool { return s >= failed }) {
		st := l.states[s.first+position]
		if byState[st] == nil {
			states = append(states, st)
		}
		byState[st] = append(byState[st], position)
	}
	for _, st := range states {
		lines = append(lines, prefix+l.reason(st)+s.describeTasks(byState[st]))
	}
	return lines
}

func (s *stepRun) describeTasks(positions []int) string {
	if !s.step.many() {
		return ""
	}
	var indices Array
	var items []string
	shown := 0
	for ; shown < len(positions) && len(indices) < mostRangesShown; shown++ {
		in := s.inputAt(positions[shown])
		if indices = indices.with(in.Index); s.step.Each && shown < mostItemsShown {
			items = append(items, fmt.Sprintf("%.*q", mostItemBytes, in.Item))
		}
	}
	text := ": index " + indices.String()
	if len(positions) > 1 {
		text = ": indices " + indices.String()
	}
	if shown < len(positions) {
		text += fmt.Sprintf(" and %d more", len(positions)-shown)
	}
	if len(items) > 0 {
		if len(items) < len(positions) {
			items = append(items, "...")
		}
		text += " (" + strings.Join(items, ", ") + ")"
	}
	return text
}

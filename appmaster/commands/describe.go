package commands

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

// PlannedStep describes a step for someone who has yet to run it.
type PlannedStep struct {
	Name string `json:"name"`
	// Wave is 1 for a step that needs none, and else one more than the last that it needs.
	Wave    int      `json:"wave"`
	Tasks   int      `json:"tasks"`
	Indices string   `json:"indices"`
	Needs   []string `json:"needs"`
	Limits  string   `json:"limits"`
	// Command is its first task's, as shell text.
	Command string `json:"command"`
}

// Plan checks the work and describes its steps, wave by wave.
func (w *Work) Plan() ([]PlannedStep, error) {
	if err := w.Check(); err != nil {
		return nil, err
	}
	order, _ := w.order()
	needs, _ := w.needs()
	plan := make([]PlannedStep, len(w.Steps))
	for _, i := range order {
		s := &w.Steps[i]
		plan[i] = PlannedStep{
			Name: s.Name, Wave: 1, Tasks: s.tasks(), Indices: s.indices().String(), Needs: append([]string{}, s.Needs...),
			Limits: s.describe(), Command: s.firstCommand(),
		}
		for _, needed := range needs[i] {
			plan[i].Wave = max(plan[i].Wave, plan[needed].Wave+1)
		}
	}
	slices.SortStableFunc(plan, func(a, b PlannedStep) int { return cmp.Compare(a.Wave, b.Wave) })
	return plan, nil
}

func (l *Limits) describe() string {
	var parts []string
	add := func(set bool, name string, value any) {
		if set {
			parts = append(parts, fmt.Sprintf("%s=%v", name, value))
		}
	}
	add(l.Cores > 0, "cores", l.Cores)
	add(l.MemoryBytes > 0, "memory", units.FormatSize(l.MemoryBytes))
	for _, name := range slices.Sorted(maps.Keys(l.Resources)) {
		add(true, name, l.Resources[name])
	}
	add(l.Timeout > 0, "timeout", l.Timeout)
	add(l.Retries > 0, "retries", l.Retries)
	add(l.MaxRunning > 0, "max-running", l.MaxRunning)
	return strings.Join(parts, " ")
}

func (s *Step) firstCommand() string {
	if s.Script != "" {
		return strings.TrimSpace(s.Script)
	}
	words := slices.Clone(s.Argv)
	if s.many() && s.tasks() > 0 {
		words = substitute(words, s.inputs()(0).Item)
	}
	for i, word := range words {
		words[i] = text.ShellWord(word)
	}
	return strings.Join(words, " ")
}

package commands

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/bobbin-cluster/bobbin/internal/suggest"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

const (
	// MaxTasks is the most tasks in one application: a checkpoint has room for a bit each.
	MaxTasks   = 2_000_000
	maxSteps   = 10_000
	maxRetries = 1000
	// minMemory is what it takes to start a small program.
	minMemory = 4 * units.MiB
)

var errTooMany = fmt.Errorf("that is more than %d tasks, the limit for one application", MaxTasks)

// Work is commands to run.
type Work struct {
	Steps []Step
	// MaxRunning caps the tasks that run at once, over all steps. Zero is no cap.
	MaxRunning int
	// FailFast ends everything at the first task that fails for good.
	FailFast bool
	// KeepOrder prints the tasks of a step in order, not as they end.
	KeepOrder bool
	// Live prints lines as they are written, not task by task.
	Live bool
}

// Step is a command, run once or for each of many indices or items.
type Step struct {
	// Name may be empty if there is one step.
	Name string
	// Argv is the command. With Array or Each, {} in it stands for the index or the item.
	Argv []string
	// Script is shell text, in place of Argv. Nothing is ever pasted into it.
	Script string

	Array Array
	// Each makes a task of each of Items, with indices from 1. There may be none.
	Each  bool
	Items []string

	// Needs names the steps that must have succeeded first.
	Needs []string
	Limits
}

// Limits is what each task of a step may use. A zero field is no limit.
type Limits struct {
	// Cores is both set aside and enforced. Without it, one core is set aside.
	Cores       int
	MemoryBytes int64
	Resources   map[string]int
	// Timeout bounds each try.
	Timeout time.Duration
	// Retries is how often a task that fails is run again.
	Retries int
	// MaxRunning caps the step's tasks that run at once.
	MaxRunning int
}

func (s *Step) many() bool { return s.Each || len(s.Array) > 0 }

func (s *Step) indices() Array {
	switch {
	case s.Each && len(s.Items) == 0:
		return nil
	case s.Each:
		return Array{{1, int64(len(s.Items)), 1}}
	case len(s.Array) > 0:
		return s.Array
	}
	return Array{{1, 1, 1}}
}

func (s *Step) tasks() int { return s.indices().count() }

func (s *Step) listBytes() (n int) {
	for _, item := range s.Items {
		n += len(item)
	}
	return n
}

func (w *Work) tasks() (n int) {
	for i := range w.Steps {
		n += w.Steps[i].tasks()
	}
	return n
}

// lone reports whether the work is one plain command.
func (w *Work) lone() bool { return len(w.Steps) == 1 && w.Steps[0].Name == "" && !w.Steps[0].many() }

// stepError is a fault in one step of a [Work].
type stepError struct {
	// Step is its place in the list, and Key the workflow key that is at fault, if one is.
	Step int
	Key  string
	Err  error
}

func (e *stepError) Error() string { return e.Err.Error() }

func (e *stepError) Unwrap() error { return e.Err }

// Check reports the first reason why the work cannot run.
func (w *Work) Check() error {
	switch {
	case len(w.Steps) == 0:
		return errors.New("there is no step to run")
	case len(w.Steps) > maxSteps:
		return fmt.Errorf("there are %d steps, over the limit of %d; one step can be an array", len(w.Steps), maxSteps)
	case w.MaxRunning < 0:
		return errors.New("max-running cannot be negative")
	case w.KeepOrder && w.Live:
		return errors.New("output cannot be both in order and live")
	}
	tasks, listBytes := 0, 0
	for i := range w.Steps {
		s := &w.Steps[i]
		key, err := s.check(len(w.Steps) == 1)
		if err == nil {
			tasks, listBytes = tasks+s.tasks(), listBytes+s.listBytes()
			err = checkTotals(tasks, listBytes)
		}
		if err != nil {
			return w.fault(i, key, err)
		}
	}
	_, err := w.order()
	return err
}

func checkTotals(tasks, listBytes int) error {
	switch {
	case tasks > MaxTasks:
		return errTooMany
	case listBytes > maxListBytes:
		return fmt.Errorf("the lists come to more than the limit of %s", units.FormatSize(maxListBytes))
	}
	return nil
}

func (w *Work) fault(step int, key string, err error) error {
	if name := w.Steps[step].Name; name != "" {
		err = fmt.Errorf("step %q: %w", name, err)
	}
	return &stepError{step, key, err}
}

// isWord reports whether text is all letters, digits and the given marks, and not empty.
func isWord(text, marks string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune(marks, r)
	})
}

func isStepName(name string) bool { return isWord(name, "_.-") && utf8.RuneCountInString(name) <= 64 }

func (s *Step) check(only bool) (key string, err error) {
	switch {
	case !isStepName(s.Name) && (!only || s.Name != ""):
		return "", errors.New("a name is up to 64 letters, digits, dots, dashes and underscores")
	case (len(s.Argv) == 0) == (strings.TrimSpace(s.Script) == ""):
		return "run", errors.New("it needs one command to run")
	case strings.ContainsRune(s.Script+strings.Join(s.Argv, ""), 0):
		return "run", errors.New("its command holds a NUL byte")
	case s.Each && len(s.Array) > 0:
		return "each", errors.New("it cannot have both array and each")
	}
	if err := s.Array.check(); err != nil {
		return "array", err
	}
	for i, item := range s.Items {
		if err := checkItem(item); err != nil {
			return "each", fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	if err := checkScripts(s.Argv); err != nil && s.Each {
		return "run", err
	}
	return s.Limits.check()
}

func (l *Limits) check() (key string, err error) {
	const most = 1 << 20
	switch {
	case l.Cores < 0 || l.Cores > most:
		return "cores", fmt.Errorf("cores must be from 1 to %d", most)
	case l.MemoryBytes != 0 && l.MemoryBytes < minMemory:
		return "memory", fmt.Errorf("memory is %d bytes, and no command starts in less than 4m; write the unit, as in 512m", l.MemoryBytes)
	case l.Timeout < 0:
		return "timeout", errors.New("timeout cannot be negative")
	case l.Retries < 0 || l.Retries > maxRetries:
		return "retries", fmt.Errorf("retries must be from 0 to %d", maxRetries)
	case l.MaxRunning < 0:
		return "max-running", errors.New("max-running cannot be negative")
	}
	for _, name := range slices.Sorted(maps.Keys(l.Resources)) {
		if amount := l.Resources[name]; !isWord(name, "_./-") || amount < 1 || amount > most {
			return "resources", fmt.Errorf("bad resource %q: want a name and a count of at least 1, as in gpu=1", fmt.Sprintf("%s=%d", name, amount))
		}
	}
	return "", nil
}

// needs returns, for each step, the places of those that it needs.
func (w *Work) needs() ([][]int, error) {
	places := make(map[string]int, len(w.Steps))
	for i, s := range w.Steps {
		if _, taken := places[s.Name]; taken {
			return nil, w.fault(i, "", errors.New("there is another of that name"))
		}
		places[s.Name] = i
	}
	needs := make([][]int, len(w.Steps))
	for i, s := range w.Steps {
		for _, name := range s.Needs {
			place, known := places[name]
			if !known {
				return nil, w.fault(i, "needs", fmt.Errorf("it needs an %w", suggest.Unknown("step", name, slices.Collect(maps.Keys(places)))))
			}
			needs[i] = append(needs[i], place)
		}
	}
	return needs, nil
}

// order lists the steps so that each follows those that it needs.
func (w *Work) order() ([]int, error) {
	needs, err := w.needs()
	if err != nil {
		return nil, err
	}
	var order, path []int
	entered, left := make([]bool, len(needs)), make([]bool, len(needs))
	var visit func(int) error
	visit = func(i int) error {
		if left[i] {
			return nil
		}
		if entered[i] {
			var names []string
			for _, step := range append(path[slices.Index(path, i):], i) {
				names = append(names, w.Steps[step].Name)
			}
			return w.fault(i, "needs", fmt.Errorf("it is in a cycle: %s", strings.Join(names, " needs ")))
		}
		entered[i], path = true, append(path, i)
		for _, needed := range needs[i] {
			if err := visit(needed); err != nil {
				return err
			}
		}
		left[i], path, order = true, path[:len(path)-1], append(order, i)
		return nil
	}
	for i := range needs {
		if err := visit(i); err != nil {
			return nil, err
		}
	}
	return order, nil
}

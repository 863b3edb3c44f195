// Package progress shows an application's stages: a bar each on a terminal, and plain
// lines elsewhere. It shares the terminal with the application's own output.
package progress

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/text"
)

const (
	// lineInterval paces the plain lines of a stage that is running.
	lineInterval = 5 * time.Second
	// patience is how long a wait must last before its reason is worth a line.
	patience = time.Second

	narrowestBar, widestBar = 5, 24
)

// Display is safe for concurrent use. A nil one shows nothing.
type Display struct {
	out io.Writer
	// width returns the terminal's columns. It is nil if out is no terminal.
	width func() int

	updating sync.Mutex

	mu      sync.Mutex
	stages  map[string]*stage
	running []cm.StageProgress
	// drawn counts the bars on the screen. None are drawn after an unfinished line.
	drawn   int
	midLine atomic.Bool

	waiting string
	timer   *time.Timer
	closed  bool
}

type stage struct {
	announced time.Time
	finished  bool
	// since is when it was first seen running, with so many tasks done.
	since    time.Time
	doneThen int
}

// New returns a display that writes to out.
func New(out io.Writer) *Display {
	d := &Display{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		d.width = func() int {
			columns, _, _ := term.GetSize(int(file.Fd()))
			return columns
		}
	}
	return d
}

// Update shows the progress that get returns. Calls take turns, so that an older
// report is never drawn over a newer one.
func (d *Display) Update(get func() cm.Progress) {
	if d == nil {
		get()
		return
	}
	d.updating.Lock()
	defer d.updating.Unlock()
	progress := get() // It may wait for somebody who is writing beside the bars.
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed {
		d.erase()
		d.noteStages(progress.Stages)
		d.noteWaiting(progress.Waiting)
		d.draw()
	}
}

func (d *Display) noteStages(report []cm.StageProgress) {
	stages := make(map[string]*stage, len(report))
	d.running = d.running[:0]
	for _, p := range report {
		s := d.stages[p.Label]
		if s == nil {
			s = &stage{}
		}
		stages[p.Label] = s
		finished := p.Done >= p.Total
		if !finished && p.Running > 0 {
			if d.running = append(d.running, p); s.since.IsZero() {
				s.since, s.doneThen = time.Now(), p.Done
			}
		}
		due := !finished && p.Running > 0 && d.width == nil && !d.midLine.Load() && time.Since(s.announced) >= lineInterval
		if due || finished && !s.finished {
			s.announced = time.Now()
			d.printLine(s.describe(p, s.announced))
		}
		s.finished = finished
	}
	d.stages = stages
}

// printLine never adds to a line that the application has left open.
func (d *Display) printLine(line string) {
	if d.midLine.Swap(false) {
		line = "\n" + line
	}
	fmt.Fprintln(d.out, line)
}

func (s *stage) describe(p cm.StageProgress, now time.Time) string {
	line := fmt.Sprintf("%s: %d/%d tasks done", text.Line(p.Label), p.Done, p.Total)
	if p.Running > 0 && p.Done < p.Total {
		line += fmt.Sprintf(", %d running", p.Running)
	}
	if p.Failed > 0 {
		line += fmt.Sprintf(", %d failed", p.Failed)
	}
	if took, done := now.Sub(s.since), p.Done-s.doneThen; !s.since.IsZero() && took >= patience && done > 0 && p.Done < p.Total {
		left := min(took.Seconds()/float64(done)*float64(p.Total-p.Done), 1e9)
		line += fmt.Sprintf(", %s left", time.Duration(math.Ceil(left))*time.Second)
	}
	return line
}

// noteWaiting prints a reason that has lasted. One whose figures keep changing is
// printed now and then, not each time.
func (d *Display) noteWaiting(reason string) {
	if reason == d.waiting {
		return
	}
	wait := patience
	if d.waiting != "" {
		wait = lineInterval
	}
	if d.waiting = reason; reason == "" && d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	} else if reason != "" && d.timer == nil {
		d.timer = time.AfterFunc(wait, d.printWaiting)
	}
}

func (d *Display) printWaiting() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer = nil; d.waiting != "" && !d.closed {
		d.erase()
		d.printLine("waiting: " + text.Line(d.waiting))
		d.draw()
	}
}

func (d *Display) draw() {
	if d.width == nil || d.midLine.Load() || d.closed {
		return
	}
	var screen strings.Builder
	for _, p := range d.running {
		figures, width, columns := d.stages[p.Label].describe(p, time.Now()), widestBar, d.width()
		if columns > 0 {
			width = min(width, max(columns-1-len("[] ")-len(figures), narrowestBar))
		}
		filled := width * max(p.Done, 0) / max(p.Total, 1)
		line := []rune(fmt.Sprintf("[%-*s] %s", width, strings.Repeat("=", filled)+">", figures))
		// A line that wrapped could not be erased.
		if columns > 0 && len(line) >= columns {
			line = line[:columns-1]
		}
		screen.WriteString(string(line) + "\n")
	}
	d.drawn = len(d.running)
	fmt.Fprint(d.out, screen.String())
}

func (d *Display) erase() {
	if d.drawn > 0 {
		fmt.Fprintf(d.out, "\x1b[%dA\x1b[J", d.drawn)
		d.drawn = 0
	}
}

// HasBars reports whether the display is one that draws bars.
func (d *Display) HasBars() bool { return d != nil && d.width != nil }

// Close takes the bars away and shows nothing more.
func (d *Display) Close() {
	if d != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.erase()
		d.noteWaiting("")
		d.closed = true
	}
}

// Beside returns a writer to w that keeps clear of the bars.
func (d *Display) Beside(w io.Writer) io.Writer {
	file, isFile := w.(*os.File)
	if d == nil || isFile && d.HasBars() && !term.IsTerminal(int(file.Fd())) {
		return w
	}
	return beside{d, w}
}

type beside struct {
	*Display
	w io.Writer
}

func (b beside) Write(data []byte) (int, error) {
	// Without bars there is no lock, so a reader that is slow holds up nobody else.
	if b.HasBars() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.erase()
		defer b.draw()
	}
	if len(data) > 0 {
		b.midLine.Store(data[len(data)-1] != '\n')
	}
	return b.w.Write(data)
}

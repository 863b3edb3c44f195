// Package progress shows an application's stages: a bar each on a terminal, and plain
// lines elsewhere. It shares the terminal with the application's own output.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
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
	barWidth = 24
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
	midLine bool

	waiting string
	timer   *time.Timer
	closed  bool
}

type stage struct {
	announced time.Time
	finished  bool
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
			d.running = append(d.running, p)
		}
		due := !finished && p.Running > 0 && d.width == nil && time.Since(s.announced) >= lineInterval
		if due || finished && !s.finished {
			s.announced = time.Now()
			fmt.Fprintf(d.out, "%s: %s\n", text.Line(p.Label), counts(p))
		}
		s.finished = finished
	}
	d.stages = stages
}

func counts(p cm.StageProgress) string {
	line := fmt.Sprintf("%d/%d tasks done", p.Done, p.Total)
	if p.Running > 0 && p.Done < p.Total {
		line += fmt.Sprintf(", %d running", p.Running)
	}
	if p.Failed > 0 {
		line += fmt.Sprintf(", %d failed", p.Failed)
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
		fmt.Fprintf(d.out, "waiting: %s\n", text.Line(d.waiting))
		d.draw()
	}
}

func (d *Display) draw() {
	if d.width == nil || d.midLine || d.closed {
		return
	}
	var screen strings.Builder
	for _, p := range d.running {
		filled := barWidth * max(p.Done, 0) / max(p.Total, 1)
		line := []rune(fmt.Sprintf("[%-*s] %s: %s", barWidth, strings.Repeat("=", filled)+">", text.Line(p.Label), counts(p)))
		// A line that wrapped could not be erased.
		if columns := d.width(); columns > 0 && len(line) >= columns {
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
	if !d.HasBars() {
		return w
	}
	return beside{d, w}
}

type beside struct {
	*Display
	w io.Writer
}

func (b beside) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.erase()
	defer b.draw()
	if len(data) > 0 {
		b.midLine = data[len(data)-1] != '\n'
	}
	return b.w.Write(data)
}

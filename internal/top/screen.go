package top

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	enterScreen = "\x1b[?1049h\x1b[?25l" // The alternate one, without a cursor.
	leaveScreen = "\x1b[?25h\x1b[?1049l"
	home        = "\x1b[H"
	eraseLine   = "\x1b[2K"
	inverse     = "\x1b[7m"
	plain       = "\x1b[0m"

	controlC, controlD = 3, 4
	updateTimeout      = 10 * time.Second
)

// screen is what is shown.
type screen struct {
	snapshot *Snapshot
	// trouble is why the snapshot is old.
	trouble error
	// only is 0 for every section, or the number of the one to show.
	only int
}

// Run fills a terminal until its user quits or ctx ends. Once it has begun, it outlasts any outage.
func Run(ctx context.Context, c *client.Client, in, out *os.File, interval time.Duration) error {
	first, err := Take(ctx, c)
	if err != nil {
		return err
	}
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return err
	}
	defer func() {
		fmt.Fprint(out, leaveScreen)
		_ = term.Restore(int(in.Fd()), before) // The terminal may have gone.
	}()
	fmt.Fprint(out, enterScreen)
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	changes, resized := make(chan func(*screen)), make(chan os.Signal, 1)
	post := func(change func(*screen)) {
		select {
		case changes <- change:
		case <-ctx.Done():
		}
	}
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	go readKeys(in, post, quit)
	go poll(ctx, c, interval, post)
	for s := (&screen{snapshot: first}); ; {
		width, height, _ := term.GetSize(int(out.Fd()))
		if width == 0 || height == 0 { // A serial line has no size.
			width, height = 80, 24
		}
		fmt.Fprint(out, home+eraseLine+strings.Join(s.draw(width, height), "\r\n"+eraseLine))
		select {
		case <-ctx.Done():
			return nil
		case change := <-changes:
			change(s)
		case <-resized:
		}
	}
}

func readKeys(in io.Reader, post func(func(*screen)), quit func()) {
	defer quit()
	for keys := bufio.NewReader(in); ; {
		switch key, err := keys.ReadByte(); {
		case err != nil, key == 'q', key == controlC, key == controlD:
			return
		case key == '\t':
			post(func(s *screen) { s.only = (s.only + 1) % (len(s.snapshot.sections()) + 1) })
		}
	}
}

func poll(ctx context.Context, c *client.Client, interval time.Duration, post func(func(*screen))) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		bounded, cancel := context.WithTimeout(ctx, updateTimeout)
		snapshot, err := Take(bounded, c)
		cancel()
		post(func(s *screen) {
			if s.trouble = err; err == nil {
				s.snapshot = snapshot
			}
		})
	}
}

// draw returns exactly height lines.
func (s *screen) draw(width, height int) []string {
	fit := func(line string) string { return runewidth.Truncate(line, width, "…") }
	table := func(fill func(*cli.Table)) (lines []string) {
		var buffer strings.Builder
		t := cli.NewTable(&buffer)
		fill(t)
		_ = t.Flush() // A builder takes everything.
		for line := range strings.Lines(buffer.String()) {
			lines = append(lines, fit(strings.TrimSuffix(line, "\n")))
		}
		return lines
	}
	lines, sections := table(s.snapshot.summaryRows), s.snapshot.sections()
	if s.only > 0 {
		sections = sections[s.only-1 : s.only]
	}
	footer := "Tab: next view   q: quit"
	for i, count := range share(sections, height-len(lines)-2*len(sections)-1) {
		part := sections[i]
		rows := table(func(t *cli.Table) { part.rows(t, count) })
		rows[0] = inverse + runewidth.FillRight(rows[0], width) + plain
		lines = append(append(lines, ""), rows...)
		if count < part.count {
			footer += fmt.Sprintf("   %d more %s", part.count-count, part.name)
		}
	}
	if s.trouble != nil {
		footer = "Not updated: " + text.Line(rpc.Plain(s.trouble).Error())
	}
	return append(slices.Concat(lines, make([]string, height))[:height-1], fit(footer))
}

// share deals out rows in turn, so that what a short section leaves goes to the others.
func share(sections []section, rows int) []int {
	counts := make([]int, len(sections))
	for range rows {
		for i, part := range sections {
			if rows > 0 && counts[i] < part.count {
				counts[i]++
				rows--
			}
		}
	}
	return counts
}

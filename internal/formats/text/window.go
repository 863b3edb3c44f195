package text

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/bobbin-cluster/bobbin/internal/units"
)

// chunkSize fits the processor's cache, and bounds what one kept record holds on to.
const chunkSize = 64 << 10

// Window is the part of a file's text that is in memory.
type Window struct {
	Text string
	// Offset is where Text begins.
	Offset int64
	// Last says that the file ends where Text does.
	Last bool

	file *File
}

// Window returns an empty window at an offset. It ends the use of any earlier one.
func (f *File) Window(offset int64) (*Window, error) {
	return &Window{Offset: offset, file: f}, f.moveTo(offset)
}

// Drop discards the first n bytes.
func (w *Window) Drop(n int) {
	w.Text = w.Text[n:]
	w.Offset += int64(n)
}

// Owned is how many of the window's bytes lie before the piece's end.
func (w *Window) Owned() int {
	return int(max(0, min(int64(len(w.Text)), w.file.End-w.Offset)))
}

// Done reports whether no record of the piece begins in or after the window.
func (w *Window) Done() bool { return w.Offset >= w.file.End || w.Last && w.Text == "" }

// Full reports whether the window, which holds one unfinished record, may grow no further.
func (w *Window) Full() bool { return len(w.Text) > w.file.MaxRecord }

// TooLong words the fault of a full window.
func (w *Window) TooLong() error {
	return fmt.Errorf("the record is longer than the MaxRecordSize of %s", units.FormatSize(int64(w.file.MaxRecord)))
}

// Extend reads more text. The window at least doubles, so a long record costs linear time.
func (w *Window) Extend() error {
	f := w.file
	if w.Full() {
		return f.InvalidAt(w.Offset, w.TooLong())
	}
	size := min(max(chunkSize, 2*len(w.Text)), f.MaxRecord+1)
	if !f.decoded {
		size = int(min(int64(size), max(f.piece.FileSize-w.Offset, 0)+1)) // one more, to meet the end
	}
	chunk := make([]byte, size)
	kept := copy(chunk, w.Text)
	n, last, err := f.fill(chunk[kept:])
	if err != nil {
		return err
	}
	// An archive may report its end with its last bytes, and a limit must not depend on that.
	w.Text, w.Last = unsafe.String(unsafe.SliceData(chunk), kept+n), last && kept+n < size
	return nil
}

// SkipPast drops text up to and including the next c, or until the window is done.
func (w *Window) SkipPast(c byte) error {
	for !w.Done() {
		if i := strings.IndexByte(w.Text, c); i >= 0 {
			w.Drop(i + 1)
			break
		}
		w.Drop(len(w.Text))
		if err := w.Extend(); err != nil {
			return err
		}
	}
	return nil
}

// FirstLine returns a window at the piece's first line that begins at or after floor,
// which is itself the start of a line.
func (f *File) FirstLine(floor int64) (*Window, error) {
	if f.Start <= floor {
		return f.Window(floor)
	}
	w, err := f.Window(f.Start - 1)
	if err != nil {
		return nil, err
	}
	return w, w.SkipPast('\n')
}

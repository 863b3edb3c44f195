package csv

import (
	"bytes"

	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

// firstRecord returns a window at the first record that the piece owns. Floor is where the
// file's first record begins.
func firstRecord(f *text.File, floor int64, d Dialect) (*text.Window, error) {
	w, err := f.FirstLine(floor)
	if err != nil || !d.Quoted || w.Offset == floor || w.Done() {
		return w, err
	}
	inQuotes, err := insideQuotes(f, floor, w.Offset, d.Separator)
	if err != nil {
		return nil, err
	}
	if w, err = f.Window(w.Offset); err != nil || !inQuotes {
		return w, err
	}
	var r row
	for r.size == 0 {
		if err := w.Extend(); err != nil {
			return nil, err
		}
		if r.scan(w.Text, w.Last, d, true); w.Last {
			break
		}
	}
	w.Drop(r.size)
	return w, nil
}

// insideQuotes reports whether the line feed before offset lies inside a quoted cell. It
// reads backwards until the answer is certain, so nothing is guessed.
//
// A run of quotes of even length never changes the state. One of odd length flips it where a
// cell could begin, and anywhere else leaves it outside, as it either closes a cell or is
// text. The state is also outside at the floor, and after a whole record's length with no odd run.
func insideQuotes(f *text.File, floor, offset int64, separator byte) (bool, error) {
	var (
		inside   bool
		run      int  // quotes met in a row
		follower byte // what comes after them
		lastOdd  = offset
		buffer   = make([]byte, 4<<10)
	)
	for end := offset; end > floor; {
		block := buffer[:min(int64(len(buffer)), end-floor)]
		start := end - int64(len(block))
		if err := f.Reread(block, start); err != nil {
			return false, err
		}
		if run == 0 && bytes.IndexByte(block, '"') < 0 {
			block = block[:1] // only for the follower
		}
		for i := len(block) - 1; i >= 0; i-- {
			c := block[i]
			if c == '"' {
				run++
				continue
			}
			if run%2 == 1 {
				if c != separator && c != '\n' {
					return inside, nil
				}
				inside, lastOdd = !inside, start+int64(i)
				// In a file whose quoted cells all end in a separator or a line feed, every run
				// flips. But one that text follows must open, or the job fails on it anyway.
				opens := follower != separator && follower != '\n' && follower != '\r' && follower != ' '
				if opens && f.SetAside == nil && offset-start > int64(f.MaxRecord) {
					return inside, nil
				}
			}
			run, follower = 0, c
		}
		if run == 0 && lastOdd-start > int64(f.MaxRecord) {
			return inside, nil
		}
		if end = start; len(buffer) < maxLookBack {
			buffer = make([]byte, 4*len(buffer))
		}
	}
	return inside != (run%2 == 1), nil
}

// maxLookBack is the largest single read, since on a remote store each is a request.
const maxLookBack = 4 << 20

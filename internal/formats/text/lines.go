package text

import "strings"

// Runs calls visit with the piece's lines, a run of whole lines at a time.
func (f *File) Runs(visit func(run string, offset int64) error) error {
	w, err := f.FirstLine(f.First)
	for err == nil && !w.Done() {
		if run := w.wholeLines(); run != "" {
			err = visit(run, w.Offset)
			w.Drop(len(run))
		} else {
			err = w.Extend()
		}
	}
	return err
}

// wholeLines returns the complete lines that the piece owns.
func (w *Window) wholeLines() string {
	if owned := w.Owned(); owned > 0 {
		if i := strings.IndexByte(w.Text[owned-1:], '\n'); i >= 0 {
			return w.Text[:owned+i]
		}
	}
	if w.Last {
		return w.Text
	}
	return w.Text[:strings.LastIndexByte(w.Text, '\n')+1]
}

// CutLine returns the first line without its line end, and what follows.
func CutLine(run string) (line, rest string) {
	line = run
	if i := strings.IndexByte(run, '\n'); i >= 0 {
		line, rest = run[:i], run[i+1:]
	}
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	return line, rest
}

// ReadLines emits the piece's lines, reusing batch.
func (f *File) ReadLines(batch []string, emit func([]string) error) error {
	return f.Runs(func(run string, _ int64) error {
		for run != "" {
			n := 0
			for ; n < len(batch) && run != ""; n++ {
				batch[n], run = CutLine(run)
			}
			if err := emit(batch[:n]); err != nil {
				return err
			}
		}
		return nil
	})
}

// AppendLines appends each line and a line feed.
func AppendLines(buffer []byte, lines []string) ([]byte, error) {
	for _, line := range lines {
		buffer = append(append(buffer, line...), '\n')
	}
	return buffer, nil
}

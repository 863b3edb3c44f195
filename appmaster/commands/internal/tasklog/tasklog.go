// Package tasklog keeps the output of many tasks in one stream that a person can read,
// and finds one task's again. Each line begins with its task:
//
//	work:17| a whole line
//	work:17+ the start of a line, or a last one that has no end
//	work:17= a remark of Bobbin's, such as how the task failed
//
// So a stream whose oldest part has been dropped is still good from its next line on.
package tasklog

import (
	"bytes"
	"io"
	"strconv"
	"strings"
)

const (
	whole   = '|'
	partial = '+'
	remark  = '='
)

// Label names a task. The step is empty outside a workflow.
func Label(step string, index int64) string {
	return strings.TrimPrefix(step+":"+strconv.FormatInt(index, 10), ":")
}

// Append adds a piece of a task's output to a log.
func Append(log []byte, label string, output []byte) []byte {
	for line := range bytes.Lines(output) {
		if line[len(line)-1] == '\n' {
			log = append(append(append(log, label...), whole, ' '), line...)
		} else {
			log = append(append(append(append(log, label...), partial, ' '), line...), '\n')
		}
	}
	return log
}

// AppendRemark adds one line that the task did not write.
func AppendRemark(log []byte, label, text string) []byte {
	return append(append(append(append(log, label...), remark, ' '), strings.ReplaceAll(text, "\n", " ")...), '\n')
}

// Finder is written a log, in pieces of any size, and passes on what one task wrote.
type Finder struct {
	// Wanted is asked about the label of each line.
	Wanted func(label []byte) bool
	// Output takes the task's bytes, and Remarks its remarks as lines.
	Output, Remarks io.Writer

	unfinished []byte
}

// longestLine is far above any piece that a task's output is cut into.
const longestLine = 4 << 20

func (f *Finder) Write(log []byte) (int, error) {
	for line := range bytes.Lines(log) {
		if complete := line[len(line)-1] == '\n'; !complete || len(f.unfinished) > 0 {
			if len(f.unfinished) < longestLine || complete {
				f.unfinished = append(f.unfinished, line...)
			}
			if !complete {
				break
			}
			line, f.unfinished = f.unfinished, f.unfinished[:0]
		}
		if err := f.take(line); err != nil {
			return 0, err
		}
	}
	return len(log), nil
}

func (f *Finder) take(line []byte) (err error) {
	space := bytes.IndexByte(line, ' ')
	if space < 2 {
		return nil
	}
	switch mark, text := line[space-1], line[space+1:]; {
	case mark != whole && mark != partial && mark != remark || !f.Wanted(line[:space-1]):
	case mark == whole:
		_, err = f.Output.Write(text)
	case mark == partial:
		_, err = f.Output.Write(text[:len(text)-1])
	default:
		_, err = f.Remarks.Write(text)
	}
	return err
}

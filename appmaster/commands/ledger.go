package commands

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// state is how a task stands. From failed on, it also names one of the ledger's reasons.
type state = byte

const (
	unfinished state = iota
	succeeded
	failed
)

const (
	maxReasons     = 64
	maxReasonBytes = 300
	// unknownReason is that of the state failed itself.
	unknownReason = "failed (see its log)"
)

// ledger records how every task of an application stands, step after step. It is safe for
// concurrent use.
type ledger struct {
	mu      sync.Mutex
	states  []state
	reasons []string
	// changes counts the tasks settled.
	changes int
}

func newLedger(tasks int) *ledger {
	return &ledger{states: make([]state, tasks), reasons: []string{unknownReason}}
}

// settle records a success, or a failure if there is a reason.
func (l *ledger) settle(task int, reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changes++
	if l.states[task] = succeeded; reason == "" {
		return
	}
	reason = strings.ReplaceAll(text.Clip(reason, maxReasonBytes), "\n", " ")
	at := slices.Index(l.reasons, reason)
	if at < 0 && len(l.reasons) < maxReasons {
		at, l.reasons = len(l.reasons), append(l.reasons, reason)
	}
	l.states[task] = failed + state(max(at, 0))
}

// snapshot returns a copy that nobody else changes.
func (l *ledger) snapshot() *ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &ledger{states: slices.Clone(l.states), reasons: slices.Clone(l.reasons), changes: l.changes}
}

func (l *ledger) version() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changes
}

// pick lists the positions, within a step's stretch of tasks, whose state match accepts.
func (l *ledger) pick(first, count int, match func(state) bool) []int {
	l.mu.Lock()
	defer l.mu.Unlock()
	positions := []int{}
	for position, s := range l.states[first : first+count] {
		if match(s) {
			positions = append(positions, position)
		}
	}
	return positions
}

// count returns how many of a stretch of tasks have succeeded, and how many have failed.
func (l *ledger) count(first, count int) (good, bad int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	states := l.states[first : first+count]
	good = bytes.Count(states, []byte{succeeded})
	return good, count - good - bytes.Count(states, []byte{unfinished})
}

// forgive makes the failed tasks unfinished again.
func (l *ledger) forgive() {
	for task, s := range l.states {
		if s >= failed {
			l.states[task] = unfinished
		}
	}
	l.reasons = l.reasons[:1]
}

const checkpointFormat = 1

// A checkpoint is its format, then these parts, each deflated:
//
//   - a bit for each task, set if it has succeeded;
//   - a bit for each of the others, set if it has failed. Tasks run in order, so these
//     are long runs and take next to no room;
//   - if there is room, the state of each failed task, and then the reasons as lines.
func (l *ledger) encode() []byte {
	var good, bad bits
	var why []byte
	for _, s := range l.states {
		if good.add(s == succeeded); s != succeeded {
			bad.add(s >= failed)
		}
		if s >= failed {
			why = append(why, s)
		}
	}
	data := deflate(deflate(binary.AppendUvarint(nil, checkpointFormat), good.bytes), bad.bytes)
	if len(why) == 0 {
		return data
	}
	if full := deflate(data, append(why, strings.Join(l.reasons, "\n")...)); len(full) <= api.MaxCheckpointBytes {
		return full
	}
	return data
}

func decodeLedger(data []byte, tasks int) (*ledger, error) {
	l, from := newLedger(tasks), bytes.NewReader(data)
	if len(data) == 0 {
		return l, nil
	}
	format, _ := binary.ReadUvarint(from)
	if err := ondisk.Check("the checkpoint", format, checkpointFormat); err != nil {
		return nil, err
	}
	var parts [3][]byte
	for i := 0; i < len(parts) && (i < 2 || from.Len() > 0); i++ {
		var err error
		if parts[i], err = io.ReadAll(io.LimitReader(flate.NewReader(from), 2*MaxTasks)); err != nil {
			return nil, fmt.Errorf("the checkpoint is damaged: %w", err)
		}
	}
	good, bad, why := bits{bytes: parts[0]}, bits{bytes: parts[1]}, parts[2]
	if len(good.bytes) != (tasks+7)/8 {
		return nil, fmt.Errorf("the checkpoint is not one of %d tasks", tasks)
	}
	for task := range l.states {
		switch {
		case good.next():
			l.states[task] = succeeded
		case !bad.next():
		case len(why) > 0:
			l.states[task], why = why[0], why[1:]
		default:
			l.states[task] = failed
		}
	}
	if len(why) > 0 {
		l.reasons = strings.Split(string(why), "\n")
	}
	return l, nil
}

func (l *ledger) reason(s state) string {
	if at := int(s - failed); at < len(l.reasons) {
		return l.reasons[at]
	}
	return unknownReason
}

// deflaters are a MiB each, and a workflow makes a checkpoint for every few steps.
var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
	return w
}}

func deflate(to, data []byte) []byte {
	buffer := bytes.NewBuffer(to)
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	w.Reset(buffer)
	_, _ = w.Write(data) // A buffer takes every write.
	_ = w.Close()
	return buffer.Bytes()
}

// bits is written, or read, from its start. It reads as false past its end.
type bits struct {
	bytes []byte
	at    int
}

func (b *bits) add(set bool) {
	if b.at%8 == 0 {
		b.bytes = append(b.bytes, 0)
	}
	if set {
		b.bytes[b.at/8] |= 1 << (b.at % 8)
	}
	b.at++
}

func (b *bits) next() bool {
	at := b.at
	b.at++
	return at/8 < len(b.bytes) && b.bytes[at/8]&(1<<(at%8)) != 0
}

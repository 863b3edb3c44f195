package events

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"slices"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/text"
)

const (
	recentTasks  = 1000
	recentOthers = 500
	// maxRecentBytes is what the resource manager keeps for an application that runs.
	maxRecentBytes = 64 << 10
	maxErrorBytes  = 2 << 10
)

// Recent keeps the latest events, for whoever watches an application that has not ended.
// Its Write method is a [Listener]. The zero value is ready.
type Recent struct {
	mu            sync.Mutex
	tasks, others []Event
	// packed is the last snapshot, until there is news.
	packed []byte
}

// Write notes an event, and forgets old ones.
func (r *Recent) Write(event Event) {
	event.Error = text.Clip(event.Error, maxErrorBytes)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.packed = nil
	if event.Type == TaskEnded && event.Error == "" {
		r.tasks = keepLatest(r.tasks, event, recentTasks)
	} else {
		r.others = keepLatest(r.others, event, recentOthers)
	}
}

func keepLatest(list []Event, event Event, count int) []Event {
	if len(list) >= 2*count {
		list = append(list[:0], list[count:]...)
	}
	return append(list, event)
}

// Snapshot returns as many of the latest events as fit the bound, as a gzipped log.
func (r *Recent) Snapshot() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.packed == nil {
		r.packed = pack(r.tasks, r.others)
	}
	return r.packed
}

func pack(tasks, others []Event) []byte {
	for share := 1; ; share *= 2 {
		all := slices.Concat(others[max(0, len(others)-recentOthers/share):], tasks[max(0, len(tasks)-recentTasks/share):])
		slices.SortStableFunc(all, func(a, b Event) int { return a.Time.Compare(b.Time) })
		var packed bytes.Buffer
		// Nothing here can fail: the level is valid, events encode, and a buffer takes all.
		packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		for encoder := json.NewEncoder(packer); len(all) > 0; all = all[1:] {
			_ = encoder.Encode(&all[0])
		}
		if _ = packer.Close(); packed.Len() <= maxRecentBytes {
			return packed.Bytes()
		}
	}
}

package extsort

import (
	"slices"
	"strings"
)

// cursor is a place in a run, or among the entries in memory. Blocks never change once
// read, so a copy of a cursor is a bookmark.
type cursor struct {
	key, value string
	done       bool
	order      int // earlier runs hold earlier records

	block  string // what is left of it
	unread run
	next   int // in memory
}

func (c *cursor) before(other *cursor) bool {
	order := strings.Compare(c.key, other.key)
	return order < 0 || order == 0 && c.order < other.order
}

// Groups walks the keys in order. A key's values are read from the runs each time they
// are asked for, so a group of any size takes no memory.
type Groups struct {
	sorter  *Sorter
	heap    []*cursor
	members []member
	key     string
	err     error
}

// member is a run that holds the current key.
type member struct {
	start cursor
	// end is at start, or past the key once some walk has got there.
	end *cursor
}

// Groups ends the adding of records. Call Next to get to the first key.
func (s *Sorter) Groups() *Groups {
	if len(s.runs) == 0 {
		s.sort()
		return s.merge(make([]run, 1))
	}
	if err := s.narrowRuns(); err != nil {
		return &Groups{err: err}
	}
	return s.merge(s.runs)
}

// narrowRuns spills what is left, and merges runs until one merge can take them all.
func (s *Sorter) narrowRuns() error {
	if s.records > 0 {
		if err := s.spillEntries(); err != nil {
			return err
		}
	}
	perRun := 2 * int64(max(s.spill.largest, spillBlock)) // a cursor and its bookmark
	width := int(min(max(s.account.Limit()/perRun, 2), 1024))
	s.account.Hold(int64(min(width, len(s.runs))) * perRun)
	for at := 0; len(s.runs) > width; at++ {
		n := min(width, len(s.runs)-width+1)
		if at+n > len(s.runs) {
			at = 0
		}
		merged, err := s.spill.writeRun(s.merge(s.runs[at : at+n]).each)
		if err != nil {
			return err
		}
		s.runs = slices.Replace(s.runs, at, at+n, merged)
	}
	return nil
}

func (s *Sorter) merge(runs []run) *Groups {
	g := &Groups{sorter: s}
	for i, r := range runs {
		c := &cursor{order: i, unread: r}
		g.advance(c)
		g.push(c)
	}
	return g
}

func (g *Groups) advance(c *cursor) {
	s := g.sorter
	if c.next < len(s.entries) {
		c.key, c.value = s.sorted(c.next)
		c.next++
		return
	}
	if c.block == "" && c.unread.start < c.unread.end && g.err == nil {
		if g.err = s.ctx.Err(); g.err == nil {
			c.block, g.err = s.spill.readBlock(&c.unread)
		}
	}
	if c.done = c.block == ""; !c.done {
		c.key, c.value, c.block = cutRecord(c.block)
	}
}

// Next moves to the next key, and reports whether there is one. If not, check Err.
func (g *Groups) Next() bool {
	for i := range g.members {
		c := g.members[i].end
		for !c.done && c.key == g.key {
			g.advance(c)
		}
		g.push(c)
	}
	g.members = g.members[:0]
	if len(g.heap) == 0 || g.err != nil {
		return false
	}
	g.key = g.heap[0].key
	for len(g.members) == 0 || len(g.heap) > 0 && g.heap[0].key == g.key {
		c := g.pop()
		g.members = append(g.members, member{*c, c})
	}
	return true
}

// Key returns the current key.
func (g *Groups) Key() string { return g.key }

// Values yields the current key's values in the order they were added. It may be called
// any number of times, also from within itself. After an error it yields too few.
func (g *Groups) Values(yield func(value string) bool) {
	for i := range g.members {
		c := g.members[i].start
		for more := true; more; more = !c.done && c.key == g.key {
			if !yield(c.value) {
				return
			}
			g.advance(&c)
		}
		*g.members[i].end = c
	}
}

// Err returns the first error.
func (g *Groups) Err() error { return g.err }

// each visits every record, in place of Next and Values.
func (g *Groups) each(visit func(key, value string) error) error {
	for len(g.heap) > 0 && g.err == nil {
		c := g.heap[0]
		if err := visit(c.key, c.value); err != nil {
			return err
		}
		if g.advance(c); c.done {
			g.pop()
		} else {
			g.sink()
		}
	}
	return g.err
}

func (g *Groups) push(c *cursor) {
	if c.done {
		return
	}
	g.heap = append(g.heap, c)
	for i := len(g.heap) - 1; i > 0 && c.before(g.heap[(i-1)/2]); i = (i - 1) / 2 {
		g.heap[i], g.heap[(i-1)/2] = g.heap[(i-1)/2], c
	}
}

func (g *Groups) pop() *cursor {
	first, last := g.heap[0], len(g.heap)-1
	g.heap[0] = g.heap[last]
	g.heap = g.heap[:last]
	g.sink()
	return first
}

// sink moves the heap's first cursor down to its place.
func (g *Groups) sink() {
	heap := g.heap
	for i, child := 0, 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

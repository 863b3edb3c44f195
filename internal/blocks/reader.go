package blocks

import (
	"fmt"
	"io"
	"sync"
	"unsafe"
)

// With thousands of partitions, each map output has only a few bytes for each reducer, and
// opening its files is all of the cost. Reducers run roughly in order, so the first to open
// an output reads the bytes of its neighbours too.
const (
	neighbours     = 32
	neighbourBytes = 8 << 10
)

// Reader opens sections of map outputs. It is safe for concurrent use.
type Reader struct {
	limit int

	mu sync.Mutex
	// Once recent holds half of the limit, it takes the place of older.
	recent, older map[neighbourhoodID]*neighbourhood
	recentBytes   int
}

type neighbourhoodID struct {
	folder [2]string
	name   Name
	first  int
}

// neighbourhood is the frames of a run of partitions, and where each one's begin.
type neighbourhood struct {
	frames []byte
	starts [neighbours + 1]uint16
}

func (n *neighbourhood) section(i int) *Section {
	return &Section{frames: n.frames[n.starts[i]:n.starts[i+1]]}
}

// NewReader returns a reader that keeps at most so many bytes of what it reads ahead.
func NewReader(limit int) *Reader { return &Reader{limit: limit} }

// Open opens partitions first to end-1 of a map output.
func (r *Reader) Open(folder Folder, name Name, first, end int) (*Section, error) {
	id, single := neighbourhoodID{folder.ID, name, first - first%neighbours}, end == first+1
	if n := r.find(id); single && n != nil {
		return n.section(first - id.first), nil
	}
	file, err := folder.Open(name.index())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	x, from, to := index{file: file}, first, end
	var lists [][]extent
	if err = x.readHeader(); err == nil {
		// Only whole neighbourhoods are kept, so that no partition past the last is ever found.
		if single && x.partitions > neighbours && id.first+neighbours <= x.partitions {
			from, to = id.first, id.first+neighbours
		}
		lists, err = x.lists(from, to)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name.index(), err)
	}
	if single && len(lists) == neighbours {
		if n, err := readNeighbourhood(folder, name, lists); err != nil {
			return nil, err
		} else if n != nil {
			r.keep(id, n)
			return n.section(first - from), nil
		}
	}
	return folder.section(name, lists[first-from:end-from])
}

// readNeighbourhood returns nil if the partitions are large enough to read one by one.
func readNeighbourhood(folder Folder, name Name, lists [][]extent) (*neighbourhood, error) {
	n := new(neighbourhood)
	for i, list := range lists {
		end := int64(n.starts[i]) + length(list)
		if end > neighbourBytes || end < int64(n.starts[i]) {
			return nil, nil
		}
		n.starts[i+1] = uint16(end)
	}
	all, err := folder.section(name, lists)
	if err != nil {
		return nil, err
	}
	defer all.Close()
	n.frames = make([]byte, n.starts[neighbours])
	_, err = io.ReadFull(all, n.frames)
	return n, err
}

func (r *Reader) find(id neighbourhoodID) *neighbourhood {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.recent[id]; n != nil {
		return n
	}
	return r.older[id]
}

func (r *Reader) keep(id neighbourhoodID, n *neighbourhood) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent == nil || r.recentBytes > r.limit/2 {
		r.older, r.recent, r.recentBytes = r.recent, map[neighbourhoodID]*neighbourhood{}, 0
	}
	r.recent[id] = n
	r.recentBytes += len(n.frames) + int(unsafe.Sizeof(*n)+2*unsafe.Sizeof(id))
}

// Forget frees what was read ahead.
func (r *Reader) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent, r.older = nil, nil
}

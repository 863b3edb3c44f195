// Package split divides input files among tasks.
package split

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

const (
	// Unless a size is asked for, splits stay between these.
	minSize = 1 * units.MiB
	maxSize = 256 * units.MiB
	// openCost is how many bytes could be read in the time that it takes to open a file.
	openCost = 16 * units.KiB

	maxSplits      = 1_000_000
	maxHosts       = 6 // three replicas, each by name and by address
	parallelLookUp = 16
)

// Split is the input of one task.
type Split struct {
	Pieces []Piece
	// Hosts keep most of the bytes.
	Hosts []string
}

// Options says how to divide an input.
type Options struct {
	// Size is the bytes per split. Zero picks one that gives each core the same work.
	Size  int64
	Cores int
	// Indivisible picks out files that can only be read from their start.
	Indivisible func(name string) bool
}

// Plan lists a file, folder or glob and divides it, keeping files and bytes in order.
// There is always at least one split.
func Plan(ctx context.Context, input storage.Path, options Options) ([]Split, error) {
	if options.Size < 0 {
		return nil, fmt.Errorf("a split cannot have %d bytes", options.Size)
	}
	files, err := input.Find(ctx)
	if err != nil {
		return nil, err
	}
	blocks, err := locate(ctx, files)
	if err != nil {
		return nil, err
	}
	var total int64
	for _, file := range files {
		total += file.Info.Size
	}
	size := options.Size
	if size == 0 {
		size = evenSize(total+int64(len(files))*openCost, int64(max(options.Cores, 1)))
	}
	if total/size > maxSplits {
		return nil, fmt.Errorf("%s would make more than %d splits of %d bytes: ask for larger ones", input.Quoted(), maxSplits, size)
	}

	p := packer{size: size, hosts: map[string]int64{}}
	for i, file := range files {
		whole := Piece{Path: file.Path.String(), FileSize: file.Info.Size, End: file.Info.Size}
		if whole.End == 0 || options.Indivisible != nil && options.Indivisible(whole.Path) {
			p.add(whole, blocks[i])
			continue
		}
		// Cutting at block boundaries first keeps each piece on one set of hosts.
		rest := whole
		for j, block := range blocks[i] {
			if end := block.Offset + block.Size; end > rest.Start && end <= whole.End {
				head := rest
				head.End, rest.Start = end, end
				p.cut(head, blocks[i][j:j+1])
			}
		}
		p.cut(rest, nil)
	}
	p.flush()
	if len(p.splits) == 0 {
		return []Split{{}}, nil
	}
	return p.splits, nil
}

func locate(ctx context.Context, files []storage.Match) ([][]storage.Block, error) {
	blocks := make([][]storage.Block, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLookUp)
	for i, file := range files {
		if !file.Path.IsLocal() {
			group.Go(func() (err error) {
				blocks[i], err = file.Path.Blocks(ctx)
				return err
			})
		}
	}
	return blocks, group.Wait()
}

// evenSize fills whole waves of tasks, so that no core idles through the last one.
func evenSize(total, cores int64) int64 {
	waves := max(divideUp(total, cores*maxSize), 1)
	return max(divideUp(total, waves*cores), minSize)
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

type packer struct {
	size   int64
	splits []Split

	pieces []Piece
	weight int64
	hosts  map[string]int64
}

// cut adds a range as equal pieces no larger than a split.
func (p *packer) cut(r Piece, blocks []storage.Block) {
	for left := divideUp(r.End-r.Start, p.size); left > 0; left-- {
		piece := r
		piece.End = r.Start + (r.End-r.Start)/left
		p.add(piece, blocks)
		r.Start = piece.End
	}
}

func (p *packer) add(piece Piece, blocks []storage.Block) {
	weight := piece.End - piece.Start + min(openCost, p.size/16)
	if p.weight+weight/2 > p.size {
		p.flush()
	}
	p.pieces = append(p.pieces, piece)
	p.weight += weight
	for _, block := range blocks {
		for _, host := range block.Hosts {
			p.hosts[host] += min(piece.End, block.Offset+block.Size) - max(piece.Start, block.Offset)
		}
	}
}

func (p *packer) flush() {
	if len(p.pieces) == 0 {
		return
	}
	hosts := slices.SortedFunc(maps.Keys(p.hosts), func(a, b string) int {
		return cmp.Or(cmp.Compare(p.hosts[b], p.hosts[a]), cmp.Compare(a, b))
	})
	p.splits = append(p.splits, Split{Pieces: p.pieces, Hosts: hosts[:min(len(hosts), maxHosts)]})
	p.pieces, p.weight = nil, 0
	clear(p.hosts)
}

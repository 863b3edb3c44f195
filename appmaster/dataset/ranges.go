package dataset

import (
	"math/bits"
	"slices"
	"sort"
	"strings"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/extsort"
)

// partitionByRange gives each partition a range of keys, of about equal weight.
func partitionByRange[T any](d Dataset[T], l layout, newKeyer func() keyer[T]) Dataset[T] {
	const name = "sort"
	if l.partitions == 1 {
		return exchange(d, name, l, nil)
	}
	samples := gather(sampleKeys(d, l.partitions, newKeyer), "sample for sort")
	side := buildFrom(samples, func(_ *Task, in Batches[sample]) (*ranges, int64, error) {
		var all []sample
		err := in(func(batch []sample) error {
			all = append(all, batch...)
			return nil
		})
		r := newRanges(all, l.partitions)
		return r, r.bytes, err
	})
	return exchange(d.Using(side), name, l, func(t *Task) (router[T], error) {
		r, err := side.Value(t)
		keysOf, source := newKeyer(), t.Partition
		if t.Merged {
			source = t.First
		}
		return func(batch []T, partitions []int) {
			for i, key := range keysOf(batch) {
				partitions[i] = r.partition(key, source, d.Partitions())
			}
		}, err
	})
}

// sample is a key that stands for Weight records.
type sample struct {
	Key    string
	Weight int64
}

// sampleKeys takes keys at a stride, which it doubles whenever it has too many.
func sampleKeys[T any](d Dataset[T], partitions int, newKeyer func() keyer[T]) Dataset[sample] {
	const perRange, mostSamples, mostBytes = 200, 100_000, 8 << 20
	const leastToSkim = 8 << 20 // for each range, so that several of a skim's stretches fall in it
	wanted := max(min(perRange*partitions, mostSamples)/d.Partitions(), 4)
	longest := max(mostBytes/(wanted*d.Partitions()), 64)
	if d.skim != nil && d.size.bytes()/int64(partitions) >= leastToSkim {
		d.compute = d.skim
	}
	return narrow(d, "sample", func(t *Task, in Batches[T], emit func([]sample) error) error {
		keysOf := newKeyer()
		var samples []sample
		stride, next := 1, 0
		// The next stage runs the same steps, and nothing should count twice.
		_, err := t.CountApart(func() error {
			return in(func(batch []T) error {
				for ; next < len(batch); next += stride {
					if len(samples) == 2*wanted {
						for i := range wanted {
							samples[i] = samples[2*i]
						}
						samples, stride = samples[:wanted], 2*stride
					}
					key := keysOf(batch[next : next+1])[0]
					samples = append(samples, sample{Key: strings.Clone(key[:min(len(key), longest)])})
				}
				next -= len(batch)
				return nil
			})
		})
		if err != nil {
			return err
		}
		for i := range samples {
			samples[i].Weight = int64(stride)
		}
		return inBatches(samples, emit)
	})
}

// ranges holds the keys that part the partitions, in order.
type ranges struct {
	bounds   []string
	prefixes []uint64
	bytes    int64
}

func newRanges(samples []sample, partitions int) *ranges {
	slices.SortFunc(samples, func(a, b sample) int { return strings.Compare(a.Key, b.Key) })
	var total, passed float64
	for _, s := range samples {
		total += float64(s.Weight)
	}
	r := new(ranges)
	for _, s := range samples {
		passed += float64(s.Weight)
		for len(r.bounds) < partitions-1 && passed*float64(partitions) > total*float64(len(r.bounds)+1) {
			r.bounds, r.prefixes = append(r.bounds, strings.Clone(s.Key)), append(r.prefixes, extsort.Prefix(s.Key))
			r.bytes += int64(len(s.Key)) + 24
		}
	}
	return r
}

// partition places a key from one of some sources. A key that equals bounds may go on
// either side of each, so a hot key is spread by source, which keeps its records in order.
func (r *ranges) partition(key string, source, sources int) int {
	if len(r.bounds) == 0 {
		return 0
	}
	// A binary search with no branch to mispredict, for the first prefix that is not less.
	prefix, first := extsort.Prefix(key), 0
	for n := len(r.prefixes); n > 1; n -= n / 2 {
		_, less := bits.Sub64(r.prefixes[first+n/2-1], prefix, 0)
		first += n / 2 & -int(less)
	}
	_, less := bits.Sub64(r.prefixes[first], prefix, 0)
	if first += int(less); first == len(r.prefixes) || r.prefixes[first] != prefix {
		return first
	}
	first, found := slices.BinarySearch(r.bounds, key)
	if !found {
		return first
	}
	equal := sort.Search(len(r.bounds)-first, func(i int) bool { return r.bounds[first+i] != key })
	return first + int(int64(source)*int64(equal+1)/int64(sources))
}

package dataset

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
	"github.com/bobbin-cluster/bobbin/appmaster/shuffle"
)

// Option adjusts an operation that decides how records are partitioned.
type Option struct{ partitions int }

// Partitions fixes the number of partitions. Without it, the number follows from the size
// of the input, and small partitions are merged at run time.
func Partitions(n int) Option { return Option{n} }

const maxPartitions = 1_000_000

// chosenPartitions is zero if the options leave the number open.
func chosenPartitions(b *Builder, options []Option) int {
	if len(options) == 0 {
		return 0
	}
	n := options[len(options)-1].partitions
	if n < 1 || n > maxPartitions {
		b.Fail(fmt.Errorf("it asks for %d partitions, and must ask for 1 to %d", n, maxPartitions))
		return 1
	}
	return n
}

// defaultPartitions aims at partitions that a task can sort in memory, in full waves.
func defaultPartitions(b *Builder, bytes int64) int {
	const smallest, largest, most = 8 << 20, 32 << 20, 4096
	env := b.Environment()
	cores := int64(max(env.Parallelism, 1))
	n := min(bytes/min(max(env.TaskMemory/16, smallest), largest), most)
	return int((n/cores + 1) * cores)
}

// layout is how a shuffle's output is partitioned.
type layout struct {
	partitions int
	mode       graph.ReadMode
}

func newLayout(b *Builder, bytes int64, options []Option) layout {
	if n := chosenPartitions(b, options); n > 0 {
		return layout{n, graph.ReadExact}
	}
	return layout{defaultPartitions(b, bytes), graph.ReadMergeable}
}

// keyLayout prefers the layout that an input has already, which saves its shuffle.
func keyLayout(options []Option, inputs ...shape) layout {
	existing := 0
	for _, in := range inputs {
		if in.byKey {
			existing = max(existing, in.node.Partitions)
		}
	}
	l := newLayout(inputs[0].b, sizeOfAll(inputs...).bytes(), options)
	if len(options) == 0 && (2*existing >= l.partitions || existing > 0 && len(inputs) == 1) {
		l.partitions = existing
	}
	return l
}

func (s shape) has(l layout) bool { return s.byKey && s.node.Partitions == l.partitions }

// router sets the partition of each record of a batch. Each task makes its own.
type router[T any] func(batch []T, partitions []int)

// newShuffle writes d's records to the partitions that a router picks. Without one,
// there is a single partition. The name becomes that of the stage.
func newShuffle[T any](d Dataset[T], name string, c *codec.Codec[T], partitions int, newRouter func(*Task) (router[T], error)) *graph.Shuffle {
	s := d.b.Shuffle(graph.Shuffle{Parent: d.child(name).node, Partitions: partitions})
	s.Write = asTask(func(t *Task) (graph.MapOutput, error) {
		return shuffle.Write(t, s, func(w *shuffle.Writer) (err error) {
			route := func([]T, []int) {}
			if partitions > 1 {
				if route, err = newRouter(t); err != nil {
					return err
				}
			}
			var targets []int
			return d.compute(t, t.Partition, func(batch []T) error {
				targets = slices.Grow(targets[:0], len(batch))[:len(batch)]
				route(batch, targets)
				for i, target := range targets {
					if err := w.Commit(target, c.Append(w.Buffer(target), &batch[i])); err != nil {
						return err
					}
				}
				return nil
			})
		})
	})
	return s
}

// exchange shuffles d, and starts a new stage with the result.
func exchange[T any](d Dataset[T], name string, l layout, newRouter func(*Task) (router[T], error)) Dataset[T] {
	c := codecFor[T](d.b, name)
	s := newShuffle(d, name, c, l.partitions, newRouter)
	node := d.b.Node(graph.Node{Name: name, Partitions: l.partitions, Reads: []graph.Read{{Shuffle: s, Mode: l.mode}}})
	return Dataset[T]{shape: shape{b: d.b, node: node, size: d.size}, compute: func(t *Task, partition int, emit func([]T) error) error {
		first, end := partition, partition+1
		if t.Merged {
			first, end = t.First, t.End
		}
		return shuffle.Read(t, s.ID, first, end, decodeBlocks(c, emit))
	}}
}

// partitionByKey brings equal keys together, unless they are already.
func partitionByKey[K comparable, V any](d Dataset[Pair[K, V]], name string, l layout) Dataset[Pair[K, V]] {
	if d.has(l) {
		return d
	}
	keys := keyCodecFor[K](d.b, name)
	d = exchange(d, name, l, func(*Task) (router[Pair[K, V]], error) {
		encoder := keys.NewEncoder()
		return func(batch []Pair[K, V], partitions []int) {
			for i, key := range codec.EncodeKeys(encoder, batch) {
				partitions[i] = shuffle.PartitionOf(key, l.partitions)
			}
		}, nil
	})
	d.byKey = true
	return d
}

func keyCodecFor[K comparable](b *Builder, operation string) *codec.Key[K] {
	c, err := codec.KeyFor[K]()
	if err != nil {
		b.Fail(fmt.Errorf("%s: its key: %w", operation, err))
	}
	return c
}

// PartitionByKey puts equal keys in the same partition. Once cached, the result can be
// joined again and again without being shuffled.
func PartitionByKey[K comparable, V any](d Dataset[Pair[K, V]], options ...Option) Dataset[Pair[K, V]] {
	return partitionByKey(d, "partition by key", keyLayout(options, d.shape))
}

// Repartition spreads the records evenly over n partitions, with a shuffle.
func (d Dataset[T]) Repartition(n int) Dataset[T] {
	l := newLayout(d.b, d.size.bytes(), []Option{Partitions(n)})
	return exchange(d, "repartition", l, func(t *Task) (router[T], error) {
		next := t.Partition * cmp.Or(l.partitions/d.Partitions(), 1)
		return func(_ []T, partitions []int) {
			for i := range partitions {
				next %= l.partitions
				partitions[i] = next
				next++
			}
		}, nil
	})
}

package dataset

// ReduceByKey reduces the values of each key to one. The function must be associative.
// It may change either argument and return it.
func ReduceByKey[K comparable, V any](d Dataset[Pair[K, V]], reduce func(a, b V) V, options ...Option) Dataset[Pair[K, V]] {
	const name = "reduce by key"
	keyCodecFor[K](d.b, name) // these word an error more plainly than the pair's would
	codecFor[V](d.b, name)
	c := codecFor[Pair[K, V]](d.b, name)
	copies := Dataset[Pair[K, V]]{shape: d.shape, compute: func(t *Task, partition int, emit func([]Pair[K, V]) error) error {
		return owned(c, d.batches(t, partition))(emit)
	}}
	return aggregate[K](copies, name, reducing[K](reduce), reduce, options)
}

// AggregateByKey folds the values of each key into an accumulator of another type, which
// starts as the zero A. Each task folds its own records with add, and merge, which must be
// associative, joins two accumulators. Both may change an accumulator and return it.
func AggregateByKey[K comparable, V, A any](d Dataset[Pair[K, V]], add func(A, V) A, merge func(a, b A) A, options ...Option) Dataset[Pair[K, A]] {
	return aggregate[K](d, "aggregate by key", func(accs []A, numbers []uint32, batch []Pair[K, V]) []A {
		for i, n := range numbers {
			if int(n) == len(accs) {
				accs = append(accs, *new(A))
			}
			accs[n] = add(accs[n], batch[i].Value)
		}
		return accs
	}, merge, options)
}

// Number is a type that [Sum] can add.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Sum adds two numbers. Pass it to [ReduceByKey] or [Dataset.Reduce].
func Sum[N Number](a, b N) N { return a + b }

// CountByKey counts the pairs of each key.
func CountByKey[K comparable, V any](d Dataset[Pair[K, V]], options ...Option) Dataset[Pair[K, int64]] {
	return aggregate[K](d, "count by key", counting[Pair[K, V]], Sum, options)
}

// CountByValue counts how often each record occurs.
func CountByValue[T comparable](d Dataset[T], options ...Option) Dataset[Pair[T, int64]] {
	d.byKey = false // if the records are pairs, the whole pair is the key now
	return aggregate[T](d, "count by value", counting[T], Sum, options)
}

func counting[R any](counts []int64, numbers []uint32, _ []R) []int64 {
	for _, n := range numbers {
		if int(n) == len(counts) {
			counts = append(counts, 0)
		}
		counts[n]++
	}
	return counts
}

// Distinct keeps one of each set of equal records.
func Distinct[T comparable](d Dataset[T], options ...Option) Dataset[T] {
	type seen = struct{}
	d.byKey = false // as in CountByValue
	mark := func(keys []seen, numbers []uint32, _ []T) []seen {
		for _, n := range numbers {
			if int(n) == len(keys) {
				keys = append(keys, seen{})
			}
		}
		return keys
	}
	return Keys(aggregate[T](d, "distinct", mark, func(seen, seen) seen { return seen{} }, options))
}

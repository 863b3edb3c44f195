package dataset

// Joined holds the two values that a join found under one key. A value that joins several
// others is shared among their records.
type Joined[V, W any] struct {
	Left  V
	Right W
}

// Optional is a value that an outer join may not have found.
type Optional[V any] struct {
	Value   V
	Present bool
}

// Or returns the value if it is present, and otherwise fallback.
func (o Optional[V]) Or(fallback V) V {
	if o.Present {
		return o.Value
	}
	return fallback
}

// Join pairs each record of left with each record of right that has the same key.
//
// It shuffles only a side that is not partitioned by key already. Neither side, nor any
// one key's records, need fit in memory.
func Join[K comparable, V, W any](left Dataset[Pair[K, V]], right Dataset[Pair[K, W]], options ...Option) Dataset[Pair[K, Joined[V, W]]] {
	return shuffledJoin(left, right, innerJoin[V, W](), options)
}

// LeftJoin is [Join], and also keeps the records of left that match nothing.
func LeftJoin[K comparable, V, W any](left Dataset[Pair[K, V]], right Dataset[Pair[K, W]], options ...Option) Dataset[Pair[K, Joined[V, Optional[W]]]] {
	return shuffledJoin(left, right, leftJoin[V, W](), options)
}

// RightJoin is [Join], and also keeps the records of right that match nothing.
func RightJoin[K comparable, V, W any](left Dataset[Pair[K, V]], right Dataset[Pair[K, W]], options ...Option) Dataset[Pair[K, Joined[Optional[V], W]]] {
	type row = Joined[Optional[V], W]
	return shuffledJoin(left, right, joinKind[V, W, row]{
		both:      func(v V, w W) row { return row{Optional[V]{v, true}, w} },
		onlyRight: func(w W) row { return row{Right: w} },
	}, options)
}

// FullJoin is [Join], and also keeps the records of either side that match nothing.
func FullJoin[K comparable, V, W any](left Dataset[Pair[K, V]], right Dataset[Pair[K, W]], options ...Option) Dataset[Pair[K, Joined[Optional[V], Optional[W]]]] {
	type row = Joined[Optional[V], Optional[W]]
	return shuffledJoin(left, right, joinKind[V, W, row]{
		both:      func(v V, w W) row { return row{Optional[V]{v, true}, Optional[W]{w, true}} },
		onlyLeft:  func(v V) row { return row{Left: Optional[V]{v, true}} },
		onlyRight: func(w W) row { return row{Right: Optional[W]{w, true}} },
	}, options)
}

// BroadcastJoin is [Join] for a small right side: every executor gets all of it, and left
// is not shuffled. If right does not fit in a fifth of an executor's memory, the result is
// the same, but each task reads all of right again.
func BroadcastJoin[K comparable, V, W any](left Dataset[Pair[K, V]], right Dataset[Pair[K, W]]) Dataset[Pair[K, Joined[V, W]]] {
	return broadcastJoin(left, right, innerJoin[V, W]())
}

// BroadcastLeftJoin is [LeftJoin], done as in [BroadcastJoin].
func BroadcastLeftJoin[K comparable, V, W any](left Dataset[Pair[K, V]], right Dataset[Pair[K, W]]) Dataset[Pair[K, Joined[V, Optional[W]]]] {
	return broadcastJoin(left, right, leftJoin[V, W]())
}

// joinKind makes a join's rows. A side whose function is nil loses what matches nothing.
type joinKind[V, W, R any] struct {
	both      func(V, W) R
	onlyLeft  func(V) R
	onlyRight func(W) R
}

func innerJoin[V, W any]() joinKind[V, W, Joined[V, W]] {
	return joinKind[V, W, Joined[V, W]]{both: func(v V, w W) Joined[V, W] { return Joined[V, W]{v, w} }}
}

func leftJoin[V, W any]() joinKind[V, W, Joined[V, Optional[W]]] {
	type row = Joined[V, Optional[W]]
	return joinKind[V, W, row]{
		both:     func(v V, w W) row { return row{v, Optional[W]{w, true}} },
		onlyLeft: func(v V) row { return row{Left: v} },
	}
}

// shuffledJoin holds the right side in memory, unless the left is clearly the smaller.
func shuffledJoin[K comparable, V, W, R any](left Dataset[Pair[K, V]], right Dataset[Pair[K, W]], kind joinKind[V, W, R], options []Option) Dataset[Pair[K, R]] {
	const name = "join"
	if 2*left.size.bytes() < right.size.bytes() {
		swapped := joinKind[W, V, R]{func(w W, v V) R { return kind.both(v, w) }, kind.onlyRight, kind.onlyLeft}
		return zipByKey(right, left, name, options, joiner[K, W, V, R]{codecsFor[K, W, V](left.b, name), swapped}.join)
	}
	return zipByKey(left, right, name, options, joiner[K, V, W, R]{codecsFor[K, V, W](left.b, name), kind}.join)
}

func broadcastJoin[K comparable, V, W, R any](left Dataset[Pair[K, V]], right Dataset[Pair[K, W]], kind joinKind[V, W, R]) Dataset[Pair[K, R]] {
	const name = "broadcast join"
	j := joiner[K, V, W, R]{codecsFor[K, V, W](left.b, name), kind}
	all := gather(right, name)
	table := buildFrom(all, func(t *Task, records Batches[Pair[K, W]]) (*joinTable[K, W], int64, error) {
		table := newJoinTable(j.keys, j.right)
		fits := true
		err := until(records, func(batch []Pair[K, W]) (bool, error) {
			fits = table.fits(len(batch), t.Worker.Broadcasts().Limit())
			if !fits {
				return false, nil
			}
			return true, table.add(batch)
		})
		if err != nil || !fits {
			return nil, 0, err
		}
		table.seal()
		return table, table.bytes(0), nil
	})
	return narrow(left.Using(table), name, func(t *Task, in Batches[Pair[K, V]], emit func([]Pair[K, R]) error) error {
		built, err := table.Value(t)
		switch {
		case err != nil:
			return err
		case built == nil:
			return j.join(t, in, all.batches(t), emit)
		default:
			return j.probe(t, in, built, emit)
		}
	}).keepingKeys(left.shape)
}

package dataset_test

import (
	"cmp"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

// Random pipelines. Each operation is written twice, on datasets and on plain slices, and
// takes and gives the same type of record so that any can follow any.

type (
	key struct {
		Name string
		N    int16
	}
	value struct {
		N    int
		Text string
		List []int32
	}
	row   = dataset.Pair[key, value]
	table = dataset.Dataset[row]
)

// step applies an operation to the results of earlier steps.
type step struct {
	Operation   string
	Left, Right int
	// Partitions is zero to leave the choice to the operation.
	Partitions int
	Seed       uint64
}

func (s step) options() []dataset.Option {
	if s.Partitions == 0 {
		return nil
	}
	return []dataset.Option{dataset.Partitions(s.Partitions)}
}

// rows makes a source's records: few or many, on few keys or many, perhaps with a hot one.
func (s step) rows() []row {
	random := rand.New(rand.NewPCG(s.Seed, 0))
	rows := make([]row, []int{0, 3, 200, 4000, 4000}[random.IntN(5)])
	keys, hot := []int{5, 300, 5000}[random.IntN(3)], random.IntN(3) == 0
	for i := range rows {
		n := random.IntN(keys)
		if hot && random.IntN(2) == 0 {
			n = 1
		}
		rows[i] = row{Key: keyOf(n), Value: value{N: random.IntN(100), Text: strings.Repeat("t", random.IntN(40)), List: []int32{int32(i), 1}}}
	}
	return rows
}

func keyOf(n int) key { return key{strings.Repeat("k\x00", n%7), int16(n/7 - 3)} }

func (v value) digest() int { return v.N + len(v.Text) + int(v.List[0]+v.List[1]) }

func valueOf(n int) value { return value{N: n % 1000, Text: strconv.Itoa(n), List: []int32{0, 1}} }

// plus changes its receiver's list, as a reducer may.
func (v value) plus(w value) value {
	v.List[0] += w.List[0]
	v.List[1] ^= w.List[1]
	return value{v.N + w.N, max(v.Text, w.Text), v.List}
}

func compareKeys(a, b key) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.N, b.N)) }

func compareRows(a, b row) int {
	return cmp.Or(compareKeys(a.Key, b.Key), cmp.Compare(a.Value.N, b.Value.N),
		cmp.Compare(a.Value.Text, b.Value.Text), slices.Compare(a.Value.List, b.Value.List))
}

func rekey(r row) row       { return row{Key: keyOf(r.Value.digest() & 1023), Value: r.Value} }
func bump(v value) value    { return value{v.N + 1, v.Text, v.List} }
func isWanted(r row) bool   { return r.Value.N%3 > 0 }
func countOf(n int64) value { return valueOf(int(n)) }

func copies(r row) iter.Seq[row] { return slices.Values([]row{r, rekey(r)}[:r.Value.N%3]) }

// summarize ranges over a group three times, once only in part.
func summarize(_ key, values iter.Seq[value]) value {
	n := 0
	for range values {
		n = 1
		break
	}
	for range values {
		n += 7
	}
	for v := range values {
		n += v.digest()
	}
	return valueOf(n)
}

func summarizeBoth(k key, left, right iter.Seq[value]) value {
	return valueOf(3*summarize(k, left).digest() + summarize(k, right).digest())
}

var absent = valueOf(12345)

func match(left, right value) value { return valueOf(3*left.digest() + right.digest()) }

type maybe = dataset.Optional[value]

func matchBoth(j dataset.Joined[value, value]) value { return match(j.Left, j.Right) }
func matchLeft(j dataset.Joined[value, maybe]) value { return match(j.Left, j.Right.Or(absent)) }

func mapped(rows []row, f func(row) row) (out []row) {
	for _, r := range rows {
		out = append(out, f(r))
	}
	return out
}

func grouped(rows []row) map[key][]value {
	groups := map[key][]value{}
	for _, r := range rows {
		groups[r.Key] = append(groups[r.Key], r.Value)
	}
	return groups
}

func perKey(f func(key, []value) value) func(l, _ []row) []row {
	return func(l, _ []row) (out []row) {
		for k, values := range grouped(l) {
			out = append(out, row{Key: k, Value: f(k, values)})
		}
		return out
	}
}

// maxRows bounds every step's result. A plain join stops once it is past.
const maxRows = 20_000

func plainJoin(keepLeft, keepRight bool) func(l, r []row) []row {
	return func(l, r []row) (out []row) {
		lefts, rights := grouped(l), grouped(r)
		for _, a := range l {
			for _, b := range rights[a.Key] {
				out = append(out, row{Key: a.Key, Value: match(a.Value, b)})
			}
			if keepLeft && rights[a.Key] == nil {
				out = append(out, row{Key: a.Key, Value: match(a.Value, absent)})
			}
			if len(out) > maxRows {
				return out
			}
		}
		for _, b := range r {
			if keepRight && lefts[b.Key] == nil {
				out = append(out, row{Key: b.Key, Value: match(absent, b.Value)})
			}
		}
		return out
	}
}

func unchanged(l, _ []row) []row { return l }

type operation struct {
	build func(s step, l, r table) table
	plain func(l, r []row) []row
}

var operations = map[string]operation{
	"map": {
		func(_ step, l, _ table) table { return dataset.Map(l, rekey) },
		func(l, _ []row) []row { return mapped(l, rekey) },
	},
	"map values": {
		func(_ step, l, _ table) table { return dataset.MapValues(l, bump) },
		func(l, _ []row) []row {
			return mapped(l, func(r row) row { return row{Key: r.Key, Value: bump(r.Value)} })
		},
	},
	"filter": {
		func(_ step, l, _ table) table { return l.Filter(isWanted) },
		func(l, _ []row) []row {
			return slices.DeleteFunc(slices.Clone(l), func(r row) bool { return !isWanted(r) })
		},
	},
	"flat map": {
		func(_ step, l, _ table) table { return dataset.FlatMap(l, copies) },
		func(l, _ []row) (out []row) {
			for _, r := range l {
				out = slices.AppendSeq(out, copies(r))
			}
			return out
		},
	},
	"map partitions": {
		func(_ step, l, _ table) table {
			return dataset.MapPartitions(l, func(_ *dataset.Task, rows iter.Seq[row], emit func(row)) error {
				for _, r := range slices.Backward(slices.Collect(rows)) {
					emit(r)
				}
				return nil
			})
		},
		unchanged,
	},
	"union":            {func(_ step, l, r table) table { return l.Union(r) }, func(l, r []row) []row { return slices.Concat(l, r) }},
	"cache":            {func(_ step, l, _ table) table { return l.Cache() }, unchanged},
	"repartition":      {func(s step, l, _ table) table { return l.Repartition(s.Partitions + 1) }, unchanged},
	"coalesce":         {func(s step, l, _ table) table { return l.Coalesce(s.Partitions + 1) }, unchanged},
	"partition by key": {func(s step, l, _ table) table { return dataset.PartitionByKey(l, s.options()...) }, unchanged},
	"sort": {
		func(s step, l, _ table) table {
			return dataset.SortBy(l, func(r row) key { return r.Key }, s.options()...)
		},
		unchanged,
	},
	"distinct": {
		func(s step, l, _ table) table {
			keys := dataset.Sort(dataset.Distinct(dataset.Keys(l), s.options()...))
			return dataset.MapPairs(keys, func(k key) (key, value) { return k, valueOf(1) })
		},
		perKey(func(key, []value) value { return valueOf(1) }),
	},
	"count by key": {
		func(s step, l, _ table) table {
			return dataset.MapValues(dataset.CountByKey(l, s.options()...), countOf)
		},
		perKey(func(_ key, values []value) value { return valueOf(len(values)) }),
	},
	"reduce by key": {
		func(s step, l, _ table) table { return dataset.ReduceByKey(l, value.plus, s.options()...) },
		perKey(func(_ key, values []value) value {
			total := value{List: []int32{0, 0}}
			for _, v := range values {
				total = total.plus(v)
			}
			return total
		}),
	},
	"aggregate by key": {
		func(s step, l, _ table) table {
			type set = map[string]bool
			texts := dataset.AggregateByKey(l,
				func(seen set, v value) set {
					if seen == nil {
						seen = set{}
					}
					seen[v.Text] = true
					return seen
				},
				func(a, b set) set { maps.Copy(a, b); return a }, s.options()...)
			return dataset.MapValues(texts, func(seen set) value { return valueOf(len(seen)) })
		},
		perKey(func(_ key, values []value) value {
			seen := map[string]bool{}
			for _, v := range values {
				seen[v.Text] = true
			}
			return valueOf(len(seen))
		}),
	},
	"group by key": {
		func(s step, l, _ table) table { return dataset.GroupByKey(l, summarize, s.options()...) },
		perKey(func(k key, values []value) value { return summarize(k, slices.Values(values)) }),
	},
	"cogroup": {
		func(s step, l, r table) table { return dataset.CoGroup(l, r, summarizeBoth, s.options()...) },
		func(l, r []row) []row {
			lefts, rights := grouped(l), grouped(r)
			return perKey(func(k key, _ []value) value {
				return summarizeBoth(k, slices.Values(lefts[k]), slices.Values(rights[k]))
			})(slices.Concat(l, r), nil)
		},
	},
	"join": {
		func(s step, l, r table) table {
			return dataset.MapValues(dataset.Join(l, r, s.options()...), matchBoth)
		},
		plainJoin(false, false),
	},
	"left join": {
		func(s step, l, r table) table {
			return dataset.MapValues(dataset.LeftJoin(l, r, s.options()...), matchLeft)
		},
		plainJoin(true, false),
	},
	"right join": {
		func(s step, l, r table) table {
			return dataset.MapValues(dataset.RightJoin(l, r, s.options()...), func(j dataset.Joined[maybe, value]) value {
				return match(j.Left.Or(absent), j.Right)
			})
		},
		plainJoin(false, true),
	},
	"full join": {
		func(s step, l, r table) table {
			return dataset.MapValues(dataset.FullJoin(l, r, s.options()...), func(j dataset.Joined[maybe, maybe]) value {
				return match(j.Left.Or(absent), j.Right.Or(absent))
			})
		},
		plainJoin(true, true),
	},
	"broadcast join": {
		func(_ step, l, r table) table { return dataset.MapValues(dataset.BroadcastJoin(l, r), matchBoth) },
		plainJoin(false, false),
	},
	"broadcast left join": {
		func(_ step, l, r table) table { return dataset.MapValues(dataset.BroadcastLeftJoin(l, r), matchLeft) },
		plainJoin(true, false),
	},
	"broadcast": {
		func(_ step, l, r table) table {
			counts := dataset.Values(dataset.CountByValue(dataset.Map(r, func(r row) int { return r.Value.N % 5 })))
			size := dataset.Broadcast(counts, func(counts iter.Seq[int64]) (total int) {
				for n := range counts {
					total += int(n)
				}
				return total
			})
			return dataset.MapWith(l, size, func(r row, size int) row { return row{Key: r.Key, Value: match(r.Value, valueOf(size))} })
		},
		func(l, r []row) []row {
			return mapped(l, func(a row) row { return row{Key: a.Key, Value: match(a.Value, valueOf(len(r)))} })
		},
	},
}

const source = "source"

// randomPipeline returns some steps, and the result of the last in plain evaluation.
func randomPipeline(seed uint64) (steps []step, want []row) {
	random := rand.New(rand.NewPCG(seed, 1))
	names := slices.Sorted(maps.Keys(operations))
	var results [][]row
	for length := 4 + random.IntN(7); len(steps) < length; {
		s := step{Operation: source, Partitions: []int{0, 0, 0, 1, 2, 3, 9}[random.IntN(7)], Seed: random.Uint64()}
		var result []row
		if n := len(steps); n < 2 {
			result = s.rows()
		} else {
			s.Operation, s.Left, s.Right = names[random.IntN(len(names))], n-1, random.IntN(n)
			if random.IntN(4) == 0 {
				s.Left, s.Right = s.Right, s.Left
			}
			result = operations[s.Operation].plain(results[s.Left], results[s.Right])
		}
		if len(result) <= maxRows {
			steps, results = append(steps, s), append(results, result)
		}
	}
	return steps, slices.SortedFunc(slices.Values(results[len(results)-1]), compareRows)
}

// buildPipeline passes each step's result through after.
func buildPipeline(b *dataset.Builder, steps []step, after func(index int, d table) table) table {
	var results []table
	for i, s := range steps {
		var result table
		if s.Operation == source {
			result = dataset.FromSlice(b, s.rows(), s.options()...)
		} else {
			result = operations[s.Operation].build(s, results[s.Left], results[s.Right])
		}
		results = append(results, after(i, result))
	}
	return results[len(results)-1]
}

package dataset_test

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

type (
	builder       = dataset.Builder
	action[R any] = dataset.Action[R]
)

var inlineJobs atomic.Int64

// evaluate defines a job on the spot, which works because local executors share the process.
func evaluate[R any](c *appmaster.Context, build func(*builder) action[R]) (R, error) {
	name := fmt.Sprint("job ", inlineJobs.Add(1))
	return dataset.Define(name, func(b *builder, _ struct{}) action[R] { return build(b) }).Run(c, struct{}{})
}

func expect[R any](t *testing.T, c *appmaster.Context, want R, build func(*builder) action[R]) {
	t.Helper()
	if got, err := evaluate(c, build); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func expectFailure[R any](t *testing.T, c *appmaster.Context, want string, build func(*builder) action[R]) {
	t.Helper()
	if got, err := evaluate(c, build); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, %v; want an error with %q", got, err, want)
	}
}

func numbers(b *builder, n, partitions int) dataset.Dataset[int] {
	return dataset.Range(b, n, dataset.Partitions(partitions))
}

// counted counts the records that pass, in the job's counter and in every try.
func counted[T any](d dataset.Dataset[T], calls *atomic.Int64) dataset.Dataset[T] {
	return dataset.Transform(d, func(t *dataset.Task, record T, emit func(T)) error {
		calls.Add(1)
		t.Count("seen", 1)
		emit(record)
		return nil
	})
}

func TestActions(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	expect(t, c, 1000, func(b *builder) action[int64] { return numbers(b, 1000, 7).Count() })
	expect(t, c, []int{0, 1, 2}, func(b *builder) action[[]int] { return numbers(b, 3, 5).Collect() })
	expect(t, c, nil, func(b *builder) action[[]int] { return dataset.Range(b, 0).Collect() })
	expect(t, c, "0123456789", func(b *builder) action[string] {
		return dataset.Map(numbers(b, 10, 13), strconv.Itoa).Reduce(func(a, b string) string { return a + b })
	})
	if _, err := evaluate(c, func(b *builder) action[int] { return dataset.Range(b, 0).Reduce(dataset.Sum) }); !errors.Is(err, dataset.ErrEmpty) {
		t.Errorf("reducing nothing gave %v", err)
	}
	byLastDigits := func(a, b int) int { return cmp.Compare(a%1000, b%1000) }
	expect(t, c, []int{999, 1999, 2999, 3999, 998}, func(b *builder) action[[]int] { return numbers(b, 4000, 2).Top(5, byLastDigits) })
	expect(t, c, nil, func(b *builder) action[[]int] { return numbers(b, 4000, 2).Top(0, byLastDigits) })
	expect(t, c, []int{1, 0}, func(b *builder) action[[]int] { return numbers(b, 2, 3).Top(9, byLastDigits) })

	var sum atomic.Int64
	expect(t, c, struct{}{}, func(b *builder) action[struct{}] {
		return numbers(b, 101, 3).ForEach(func(n int) error { sum.Add(int64(n)); return nil })
	})
	if sum.Load() != 5050 {
		t.Errorf("ForEach saw a sum of %d", sum.Load())
	}
}

func TestTakeComputesOnlyWhatItNeeds(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	var calls atomic.Int64
	expect(t, c, []int{0, 1, 2}, func(b *builder) action[[]int] { return counted(numbers(b, math.MaxInt, 100), &calls).Take(3) })
	if calls.Load() > 1000 {
		t.Errorf("%d records were computed", calls.Load())
	}
	sparse := func(b *builder) dataset.Dataset[int] {
		return numbers(b, 1000, 50).Filter(func(n int) bool { return n%300 == 299 })
	}
	expect(t, c, []int{299, 599}, func(b *builder) action[[]int] { return sparse(b).Take(2) })
	expect(t, c, []int{299, 599, 899}, func(b *builder) action[[]int] { return sparse(b).Take(9) })
	expect(t, c, []int{299}, func(b *builder) action[[]int] { return dataset.Sort(sparse(b)).Take(1) })
}

func TestSampleIsSeeded(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	sample := func(seed uint64) []int {
		picked, err := evaluate(c, func(b *builder) action[[]int] { return numbers(b, 100_000, 4).Sample(0.1, seed).Collect() })
		if err != nil || len(picked) < 9500 || len(picked) > 10_500 {
			t.Fatalf("picked %d: %v", len(picked), err)
		}
		return picked
	}
	if !slices.Equal(sample(1), sample(1)) || slices.Equal(sample(1), sample(2)) {
		t.Error("the sample does not follow from the seed")
	}
}

func partitionSizes[T any](d dataset.Dataset[T]) action[[]int] {
	return dataset.MapPartitions(d, func(_ *dataset.Task, records iter.Seq[T], emit func(int)) error {
		emit(len(slices.Collect(records)))
		return nil
	}).Collect()
}

func TestSortIsStableAndBalancedDespiteAHotKey(t *testing.T) {
	const n = 40_000
	skewed := func(n int) dataset.Reversed[int] {
		if n%20 > 0 {
			return dataset.Descending(500)
		}
		return dataset.Descending(n * 7919 % 1009)
	}
	want := make([]int, n)
	for i := range want {
		want[i] = i
	}
	slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(skewed(b).Key, skewed(a).Key) })
	sorted := func(b *builder) dataset.Dataset[int] {
		return dataset.SortBy(numbers(b, n, 16), skewed, dataset.Partitions(8))
	}
	for _, memory := range []int64{roomy, cramped} {
		c := startLocal(t, "local[2]", memory)
		if got, err := evaluate(c, func(b *builder) action[[]int] { return sorted(b).Collect() }); err != nil || !slices.Equal(got, want) {
			t.Errorf("wrong order, or %v", err)
		}
		if sizes, err := evaluate(c, func(b *builder) action[[]int] { return partitionSizes(sorted(b)) }); err != nil || slices.Max(sizes) > n/6 {
			t.Errorf("partitions of %v records, %v", sizes, err)
		}
	}
}

func TestSmallPartitionsAreMergedUnlessChosen(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	tasks := func(options ...dataset.Option) int {
		sizes, err := evaluate(c, func(b *builder) action[[]int] {
			shrunk := dataset.FromSource(b, dataset.Source[int]{
				Name: "mostly filtered", Partitions: 2, Bytes: 4 << 30,
				Read: func(_ *dataset.Task, _ int, emit func([]int) error) error { return emit([]int{1, 2, 3, 4, 5}) },
			})
			return partitionSizes(dataset.Distinct(shrunk, options...))
		})
		if err != nil {
			t.Fatal(err)
		}
		return len(sizes)
	}
	if merged, chosen := tasks(), tasks(dataset.Partitions(20)); merged > 5 || chosen != 20 {
		t.Errorf("%d tasks by default and %d when 20 are asked for", merged, chosen)
	}
}

func TestFloatKeys(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	floats := []float64{0, math.NaN(), math.Copysign(0, -1), -math.NaN(), -1}
	source := func(b *builder) dataset.Dataset[float64] { return dataset.FromSlice(b, floats, dataset.Partitions(5)) }
	counts, err := evaluate(c, func(b *builder) action[[]dataset.Pair[float64, int64]] {
		return dataset.Sort(dataset.CountByValue(source(b), dataset.Partitions(7))).Collect()
	})
	if got := fmt.Sprint(counts); got != "[{NaN 2} {-1 1} {0 2}]" {
		t.Errorf("got %s, %v", got, err)
	}
	sorted, err := evaluate(c, func(b *builder) action[[]float64] { return dataset.Sort(source(b)).Collect() })
	if got := fmt.Sprint(sorted); got != "[NaN NaN -1 0 -0]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestRecordsOfNoBytesAreKept(t *testing.T) {
	expect(t, startLocal(t, "local[2]", roomy), 200_000, func(b *builder) action[int64] {
		return dataset.Map(numbers(b, 200_000, 2), func(int) struct{} { return struct{}{} }).Repartition(1).Cache().Count()
	})
}

func TestMistakesFailBeforeAnyTask(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	type total struct{ cents int }
	type owner struct{ Account *int }
	var calls atomic.Int64
	source := func(b *builder) dataset.Dataset[int] { return counted(numbers(b, 9, 2), &calls) }
	totals := func(b *builder) dataset.Dataset[dataset.Pair[int, total]] {
		return dataset.MapPairs(source(b), func(n int) (int, total) { return n, total{n} })
	}
	for want, build := range map[string]func(b *builder) action[int64]{
		"reduce by key: cannot encode dataset_test.total: field cents is unexported": func(b *builder) action[int64] {
			return dataset.ReduceByKey(totals(b), func(a, _ total) total { return a }).Count()
		},
		"cache: cannot encode dataset.Pair[int,dataset_test.total]: field Value.cents": func(b *builder) action[int64] {
			return totals(b).Cache().Count()
		},
		"sort: its key: cannot encode dataset_test.owner: field Account is a pointer": func(b *builder) action[int64] {
			return dataset.Sort(dataset.Map(source(b), func(int) owner { return owner{} })).Count()
		},
		"asks for 0 partitions":    func(b *builder) action[int64] { return source(b).Repartition(0).Count() },
		"probability is NaN":       func(b *builder) action[int64] { return source(b).Sample(math.NaN(), 1).Count() },
		"asks for -1 gpu":          func(b *builder) action[int64] { return source(b).Needs("gpu", -1).Count() },
		"that Bind did not return": func(b *builder) action[int64] { return dataset.Handle[int]{}.Open(b).Count() },
		"returned no action":       func(*builder) action[int64] { return action[int64]{} },
	} {
		expectFailure(t, c, want, build)
	}
	if calls.Load() > 0 {
		t.Error("tasks ran")
	}
	expect(t, c, 9, func(b *builder) action[int64] { return totals(b).Count() }) // never encoded, so allowed
}

func TestGraphThatDependsOnHiddenStateIsRefused(t *testing.T) {
	var builds atomic.Int64
	expectFailure(t, startLocal(t, "local[2]", roomy), "must depend only on its arguments", func(b *builder) action[int64] {
		return dataset.FromSlice(b, []int64{builds.Add(1)}).Count()
	})
}

func TestErrorsAreRetriedUnlessPermanent(t *testing.T) {
	c := startLocal(t, "local[2,3]", roomy)
	for wantTries, mark := range map[int64]func(error) error{1: dataset.Permanent, 3: func(err error) error { return err }} {
		var tries atomic.Int64
		expectFailure(t, c, "no such account", func(b *builder) action[int64] {
			return dataset.TryMap(numbers(b, 1, 1), func(int) (int, error) {
				tries.Add(1)
				return 0, mark(errors.New("no such account"))
			}).Repartition(2).Count()
		})
		if tries.Load() != wantTries {
			t.Errorf("%d tries, want %d", tries.Load(), wantTries)
		}
	}
}

func TestBrokenInputIsNeverAShortAnswer(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	broken := func(b *builder) dataset.Dataset[string] {
		return dataset.TryMap(numbers(b, 5000, 1), func(n int) (string, error) {
			if n == 4000 {
				return "", errors.New("the disk is on fire")
			}
			return "line", nil
		})
	}
	expectFailure(t, c, "on fire", func(b *builder) action[[]int] { return partitionSizes(broken(b)) })
	expectFailure(t, c, "on fire", func(b *builder) action[[]string] { return dataset.Pipe(broken(b), "wc", "-l").Collect() })
	expectFailure(t, c, "on fire", func(b *builder) action[struct{}] {
		return broken(b).ForEachPartition(func(task *dataset.Task, records iter.Seq[string]) error {
			if seen := slices.Collect(records); task.RequestCommit() == nil {
				t.Errorf("%d records could have been committed", len(seen))
			}
			return nil
		})
	})
}

func TestGroupMustNotOutliveItsFunction(t *testing.T) {
	expectFailure(t, startLocal(t, "local[2]", roomy), "after its function returned", func(b *builder) action[int64] {
		pairs := dataset.KeyBy(numbers(b, 100, 1), func(n int) int { return n % 10 })
		leaked := dataset.GroupByKey(pairs, func(_ int, values iter.Seq[int]) iter.Seq[int] { return values })
		return dataset.MapValues(leaked, slices.Collect[int]).Count()
	})
}

func TestCountersCountEachRecordOnce(t *testing.T) {
	c := startLocal(t, "local[2,4]", roomy)
	for name, finish := range map[string]func(dataset.Dataset[int]) dataset.Dataset[int]{
		"sorted": func(d dataset.Dataset[int]) dataset.Dataset[int] { return dataset.Sort(d, dataset.Partitions(3)) },
		"cached and sorted": func(d dataset.Dataset[int]) dataset.Dataset[int] {
			return dataset.Sort(d.Cache().Cache(), dataset.Partitions(3))
		},
		"retried":         failingOnce,
		"cached, retried": func(d dataset.Dataset[int]) dataset.Dataset[int] { return failingOnce(d.Cache()) },
		"cached, used twice": func(d dataset.Dataset[int]) dataset.Dataset[int] {
			d = d.Cache()
			return dataset.Distinct(d.Union(d))
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := dataset.Counted[int64]{Result: 100, Counters: map[string]int64{"seen": 100}}
			expect(t, c, want, func(b *builder) action[dataset.Counted[int64]] {
				return dataset.WithCounters(finish(counted(numbers(b, 100, 4), new(atomic.Int64))).Count())
			})
		})
	}
}

func failingOnce(d dataset.Dataset[int]) dataset.Dataset[int] {
	return dataset.Transform(d, func(t *dataset.Task, n int, emit func(int)) error {
		if emit(n); t.Attempt == 0 && n%25 == 20 {
			return errors.New("a passing fault")
		}
		return nil
	})
}

var (
	sharedCalls atomic.Int64

	cachedNumbers = dataset.DefineShared("cached numbers", func(b *builder, n int) dataset.Dataset[int] {
		return counted(numbers(b, n, 3), &sharedCalls).Cache()
	})
	sumOfShared = dataset.Define("sum of shared", func(b *builder, h dataset.Handle[int]) action[int] {
		return h.Open(b).Reduce(dataset.Sum)
	})
	addShared = dataset.DefineShared("add shared", func(b *builder, terms [2]dataset.Handle[int]) dataset.Dataset[int] {
		both := dataset.KeyBy(terms[0].Open(b).Union(terms[1].Open(b)), func(int) bool { return true })
		return dataset.Values(dataset.ReduceByKey(both, dataset.Sum))
	})
)

func TestCacheOutlivesJobsUntilReleased(t *testing.T) {
	const n = 100_000
	for _, memory := range []int64{roomy, cramped} { // the second goes to disk
		c := startLocal(t, "local[2]", memory)
		sharedCalls.Store(0)
		handle, err := cachedNumbers.Bind(c, n)
		if err != nil {
			t.Fatal(err)
		}
		for round, wantCalls := range []int64{n, n, 2 * n} {
			if round == 2 {
				handle.Release(c)
			}
			if sum, err := sumOfShared.Run(c, handle); sum != n*(n-1)/2 || sharedCalls.Load() != wantCalls {
				t.Errorf("round %d: sum %d after %d calls, %v", round, sum, sharedCalls.Load(), err)
			}
		}
	}
}

// grown is a driver that has gained executors.
type grown struct{ *appmaster.Context }

func (g grown) Environment() graph.Environment {
	environment := g.Context.Environment()
	environment.Parallelism += 5
	return environment
}

func TestHandleKeepsItsPartitionsAndItsApplication(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	handle, err := firstRound.Bind(c, 100)
	if err != nil {
		t.Fatal(err)
	}
	if sum, err := sumOfShared.Run(grown{c}, handle); sum != 4950 {
		t.Errorf("got %d, %v", sum, err)
	}
	if _, err := sumOfShared.Run(startLocal(t, "local[2]", roomy), handle); err == nil || !strings.Contains(err.Error(), "another application") {
		t.Errorf("got %v", err)
	}
}

// Each round takes the two before it, which would double a recipe that nested its handles.
func TestLoopBuildsOnEarlierRounds(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	one, err := cachedNumbers.Bind(c, 2)
	terms, sum := [2]dataset.Handle[int]{one, one}, 0
	for round := 0; round < 58 && err == nil; round++ {
		var next dataset.Handle[int]
		if next, err = addShared.Bind(c, terms); err == nil {
			sum, err = sumOfShared.Run(c, next)
		}
		terms[0].Release(c)
		terms = [2]dataset.Handle[int]{terms[1], next}
		runtime.GC() // only the lineage keeps dropped handles alive
	}
	if sum != 1548008755920 {
		t.Errorf("the 60th Fibonacci number came out as %d, %v", sum, err)
	}
}

func TestLimitsAreNamed(t *testing.T) {
	c := startLocal(t, "local[2]", cramped)
	blobs := func(b *builder) dataset.Dataset[string] {
		return dataset.Map(numbers(b, 100, 1), func(int) string { return strings.Repeat("x", 100<<10) })
	}
	expectFailure(t, c, "may send to the driver", func(b *builder) action[[]string] { return blobs(b).Collect() })
	expectFailure(t, c, "raise --executor-memory", func(b *builder) action[int64] {
		return dataset.MapWith(numbers(b, 1, 1), dataset.Broadcast(blobs(b), slices.Collect), func(int, []string) int { return 0 }).Count()
	})
	type link struct{ Next *link }
	expectFailure(t, c, "refers to itself", func(b *builder) action[[]*link] {
		return dataset.Map(numbers(b, 1, 1), func(int) *link { l := new(link); l.Next = l; return l }).Collect()
	})
}

func TestPipe(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	lines := func(b *builder, n int) dataset.Dataset[string] { return dataset.Map(numbers(b, n, 2), strconv.Itoa) }
	expect(t, c, 400_000, func(b *builder) action[int64] { return dataset.Pipe(lines(b, 400_000), "cat").Count() })
	expect(t, c, []string{"0 0", "", "1 2"}, func(b *builder) action[[]string] {
		script := `read n; printf '%s %s' "$BOBBIN_PARTITION" "$n"; [ "$n" = 2 ] || printf '\r\n\n'`
		return dataset.Pipe(lines(b, 4), "sh", "-c", script).Collect()
	})
	expect(t, c, 2, func(b *builder) action[int64] { return dataset.Pipe(lines(b, math.MaxInt), "head", "-n1").Count() })
	expect(t, c, []string{"y"}, func(b *builder) action[[]string] { return dataset.Pipe(lines(b, 1), "yes").Take(1) })
	expectFailure(t, c, `exit status 3: "bad input"`, func(b *builder) action[int64] {
		return dataset.Pipe(lines(b, 9), "sh", "-c", "echo some; echo bad input >&2; exit 3").Count()
	})
	expectFailure(t, c, "not found", func(b *builder) action[int64] { return dataset.Pipe(lines(b, 9), "no-such-command").Count() })
}

func TestBarrierTasksMeet(t *testing.T) {
	expect(t, startLocal(t, "local[3]", roomy), []string{"[0 1 2]", "[0 1 2]", "[0 1 2]"}, func(b *builder) action[[]string] {
		return dataset.Transform(numbers(b, 3, 3).Barrier(), func(t *dataset.Task, n int, emit func(string)) error {
			messages, err := t.Barrier([]byte(strconv.Itoa(n)))
			emit(fmt.Sprintf("%s", messages))
			return err
		}).Collect()
	})
}

func TestTasksHoldTheCoresTheyNeed(t *testing.T) {
	c := startLocal(t, "local[3]", roomy)
	var running atomic.Int64
	expect(t, c, 20, func(b *builder) action[int64] {
		return dataset.Map(numbers(b, 20, 20).NeedsCores(2), func(int) int64 {
			defer running.Add(-1)
			n := running.Add(1)
			time.Sleep(time.Millisecond) // gives a wrongly placed task time to overlap
			return n
		}).Reduce(dataset.Sum)
	})
	expectFailure(t, c, "gpu", func(b *builder) action[int64] { return numbers(b, 1, 1).Needs("gpu", 1).Count() })
}

func TestRecordsCostNoAllocation(t *testing.T) {
	c := startLocal(t, "local[2]", roomy)
	const n = 300_000
	type sale struct {
		Item  string
		Cents int
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	expect(t, c, n, func(b *builder) action[int64] {
		sales := dataset.MapPairs(numbers(b, n, 2), func(n int) (int, sale) { return n, sale{"spool", n} })
		totals := dataset.ReduceByKey(sales, func(a, _ sale) sale { return a })
		joined := dataset.Values(dataset.Join(sales, totals))
		return dataset.SortBy(joined, func(j dataset.Joined[sale, sale]) sale { return j.Left }).Cache().Count()
	})
	if runtime.ReadMemStats(&after); after.Mallocs-before.Mallocs > n/10 {
		t.Errorf("%d allocations for %d records", after.Mallocs-before.Mallocs, n)
	}
}

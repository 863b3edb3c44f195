package commands

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Range is the indices from First up to Last, Stride apart.
type Range struct{ First, Last, Stride int64 }

func (r Range) count() int64 { return (r.Last-r.First)/r.Stride + 1 }

func (r Range) String() string {
	switch {
	case r.First == r.Last:
		return strconv.FormatInt(r.First, 10)
	case r.Stride == 1:
		return fmt.Sprintf("%d-%d", r.First, r.Last)
	}
	return fmt.Sprintf("%d-%d:%d", r.First, r.Last, r.Stride)
}

// Array is the indices of an array's tasks, as ranges that rise and do not overlap.
type Array []Range

// ParseArray reads indices as Slurm writes them: 1-1000, 0-99:3, 7 or 1,5,10-20.
func ParseArray(text string) (Array, error) {
	var array Array
	for part := range strings.SplitSeq(text, ",") {
		r, err := parseRange(strings.TrimSpace(part))
		if err != nil {
			return nil, fmt.Errorf("bad range %q: %w", text, err)
		}
		array = append(array, r)
	}
	slices.SortFunc(array, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	if err := array.check(); err != nil {
		return nil, fmt.Errorf("bad range %q: %w", text, err)
	}
	return array, nil
}

func parseRange(text string) (r Range, err error) {
	if strings.Contains(text, "%") {
		return r, errors.New("the cap on tasks at once, which Slurm writes with %, is max-running")
	}
	span, stride, strided := strings.Cut(text, ":")
	first, last, spans := strings.Cut(span, "-")
	if !spans {
		last = first
	}
	if !strided {
		stride = "1"
	}
	numbers := make([]int64, 3)
	for i, digits := range []string{first, last, stride} {
		n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 62)
		if err != nil || strided && !spans {
			return r, errors.New("want whole numbers from 0, as in 1-100, 0-99:3 or 1,5,10-20")
		}
		numbers[i] = int64(n)
	}
	return Range{numbers[0], numbers[1], numbers[2]}, nil
}

func (a Array) check() error {
	var total, highest int64 = 0, -1
	for i, r := range a {
		switch {
		case r.Stride < 1:
			return fmt.Errorf("the step of %d-%d must be at least 1", r.First, r.Last)
		case r.First < 0 || r.Last < r.First:
			return fmt.Errorf("%d-%d does not rise from 0 or more", r.First, r.Last)
		case r.First <= highest:
			return fmt.Errorf("%s and %s overlap", a[i-1], r)
		}
		if total += r.count(); total > MaxTasks || total < 0 {
			return errTooMany
		}
		highest = r.First + (r.count()-1)*r.Stride
	}
	return nil
}

func (a Array) count() (n int) {
	for _, r := range a {
		n += int(r.count())
	}
	return n
}

// indexer returns the function from a task's position to its index.
func (a Array) indexer() func(position int) int64 {
	starts := make([]int, len(a))
	for i := 1; i < len(a); i++ {
		starts[i] = starts[i-1] + int(a[i-1].count())
	}
	return func(position int) int64 {
		next, _ := slices.BinarySearch(starts, position+1)
		return a[next-1].First + int64(position-starts[next-1])*a[next-1].Stride
	}
}

// with adds an index that is above all the others.
func (a Array) with(index int64) Array {
	if last := len(a) - 1; last >= 0 && a[last].Last == index-1 {
		a[last].Last = index
		return a
	}
	return append(a, Range{index, index, 1})
}

// String is the form that [ParseArray] reads.
func (a Array) String() string {
	parts := make([]string, len(a))
	for i, r := range a {
		parts[i] = r.String()
	}
	return strings.Join(parts, ",")
}

package extsort

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/memory"
)

type record struct{ key, value string }

var keyShapes = map[string]func(*rand.Rand) string{
	"few":       func(r *rand.Rand) string { return strconv.Itoa(r.IntN(5)) },
	"many":      func(r *rand.Rand) string { return strconv.Itoa(r.Int()) },
	"zeros":     func(r *rand.Rand) string { return strings.Repeat("\x00", r.IntN(20)) },
	"staircase": func(r *rand.Rand) string { return strings.Repeat("a", r.IntN(300)) + strconv.Itoa(r.IntN(3)) },
	"prefixed":  func(r *rand.Rand) string { return "https://example.com/" + strconv.Itoa(r.IntN(3000)) },
}

func filled(t *testing.T, budget int64, key func(*rand.Rand) string) (s *Sorter, want []record, spilled *int64) {
	dir, random, spilled := t.TempDir(), rand.New(rand.NewPCG(3, 4)), new(int64)
	s = New(t.Context(), memory.NewBudget(budget).Account(), dir, spilled)
	t.Cleanup(s.Close)
	for i := range 10_000 {
		want = append(want, record{key(random), strconv.Itoa(i)})
		if err := s.Add(want[i].key, want[i].value); err != nil {
			t.Fatal(err)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("a crash would leave %v", files)
	}
	slices.SortStableFunc(want, func(a, b record) int { return strings.Compare(a.key, b.key) })
	return s, want, spilled
}

func TestSortsStablyAtAnyBudget(t *testing.T) {
	for name, key := range keyShapes {
		for _, budget := range []int64{20 << 10, 400 << 10, 64 << 20} {
			t.Run(fmt.Sprint(name, budget), func(t *testing.T) {
				s, want, spilled := filled(t, budget, key)
				var got []record
				err := s.Each(func(key, value string) error {
					got = append(got, record{key, value})
					return nil
				})
				if err != nil || !slices.Equal(got, want) {
					t.Errorf("wrong order, or %v", err)
				}
				if (*spilled > 0) != (budget < 1<<20) {
					t.Errorf("spilled %d bytes", *spilled)
				}
			})
		}
	}
}

func TestGroupsCanBeSkippedLeftAndReadAgain(t *testing.T) {
	for _, budget := range []int64{20 << 10, 64 << 20} {
		s, want, _ := filled(t, budget, keyShapes["staircase"])
		g := s.Groups()
		for turn := 0; g.Next(); turn++ {
			var values []string
			for ; len(want) > 0 && want[0].key == g.Key(); want = want[1:] {
				values = append(values, want[0].value)
			}
			if turn%2 == 0 {
				g.Values(func(string) bool { return false })
			}
			for range turn % 3 {
				if got := slices.Collect(g.Values); !slices.Equal(got, values) {
					t.Fatalf("key %q has %v, want %v", g.Key(), got, values)
				}
			}
		}
		if len(want) > 0 || g.Err() != nil {
			t.Errorf("%d records were left, with error %v", len(want), g.Err())
		}
	}
}

func TestDamagedSpillIsAnError(t *testing.T) {
	s, _, _ := filled(t, 400<<10, keyShapes["many"])
	if _, err := s.spill.file.WriteAt([]byte("damage"), s.spill.size-10); err != nil {
		t.Fatal(err)
	}
	if err := s.Each(func(string, string) error { return nil }); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v", err)
	}
}

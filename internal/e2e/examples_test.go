package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestDataExamples(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{})
	random := rand.New(rand.NewPCG(1, 2))
	// run returns the lines of the output's parts, in name order.
	run := func(t *testing.T, example string, inputs ...[]string) (lines []string) {
		c := cluster.In(t)
		args := []string{"submit", "--num-executors", "2", testcluster.Example(t, example)}
		for i, input := range inputs {
			args = append(args, c.WriteFile(fmt.Sprint(example, i), strings.Join(input, "")))
		}
		c.MustRun(append(args, example)...)
		parts, _ := filepath.Glob(filepath.Join(c.Dir, example, "part-*"))
		for _, part := range parts {
			data, err := os.ReadFile(part)
			if err != nil {
				t.Fatal(err)
			}
			lines = slices.AppendSeq(lines, strings.Lines(string(data)))
		}
		return lines
	}
	sorted := func(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

	t.Run("sort", func(t *testing.T) {
		lines := []string{"\n", "\xff\n", "é\n", "Z\n"}
		for range 200_000 {
			lines = append(lines, fmt.Sprintf("%x\n", random.Uint64()>>random.IntN(64)))
		}
		if !slices.Equal(run(t, "sort", lines), sorted(lines)) {
			t.Error("the lines are not in order")
		}
	})

	t.Run("join", func(t *testing.T) {
		customers := []string{"1,Ada,north\n", "2,Bo,south\n", "3,Chen,north\n", "4,Dee,west\n"}
		orders := []string{"1,1,100\n", "2,3,20\n", "3,2,7\n", "4,9,1000\n", "5,1,3\n"}
		if got, want := sorted(run(t, "join", orders, customers)), []string{"north\t3\t123\n", "south\t1\t7\n"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})

	t.Run("pagerank", func(t *testing.T) {
		var edges, want []string
		links, ranks := map[int][]int{}, map[int]int{}
		for range 3000 { // few enough that some vertices have no link in, or none out
			from, to := random.IntN(1000), random.IntN(1000)
			edges, links[from], ranks[from] = append(edges, fmt.Sprintf("%d,%d\n", from, to)), append(links[from], to), 1_000_000
		}
		for range 10 {
			received := map[int]int{}
			for from, targets := range links {
				received[from] += 0
				for _, to := range targets {
					received[to] += ranks[from] / len(targets)
				}
			}
			for vertex, sum := range received {
				ranks[vertex] = 150_000 + sum*85/100
			}
		}
		for vertex, rank := range ranks {
			want = append(want, fmt.Sprintf("%d\t%d\n", vertex, rank))
		}
		if !slices.Equal(sorted(run(t, "pagerank", edges)), sorted(want)) {
			t.Error("the ranks differ from those computed in memory")
		}
	})
}

package dataset

import (
	"fmt"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

// marked adds a step that changes no record, for mark to describe.
func (d Dataset[T]) marked(name string, mark func(*graph.Node)) Dataset[T] {
	marked := Dataset[T]{shape: d.child(name), compute: d.compute}
	mark(marked.node)
	return marked.keepingKeys(d.shape)
}

// Barrier makes the tasks of the stage that computes d start together and fail together,
// so that they can meet in the task's Barrier function. The application needs room for
// all of them at once.
func (d Dataset[T]) Barrier() Dataset[T] {
	return d.marked("barrier", func(n *graph.Node) { n.Barrier = true })
}

// NeedsCores gives each task of the stage that computes d so many cores.
func (d Dataset[T]) NeedsCores(cores int) Dataset[T] {
	d.b.Fail(atLeastOne("cores", cores))
	return d.marked("needs", func(n *graph.Node) { n.Needs.Cores = cores })
}

// Needs gives each task of the stage that computes d some of a named resource, such as
// "gpu". A task finds their ids in its Resources.
func (d Dataset[T]) Needs(resource string, amount int) Dataset[T] {
	d.b.Fail(atLeastOne(resource, amount))
	return d.marked("needs", func(n *graph.Node) { n.Needs.Resources = map[string]int{resource: amount} })
}

func atLeastOne(what string, n int) error {
	if n < 1 {
		return fmt.Errorf("it asks for %d %s, and must ask for at least 1", n, what)
	}
	return nil
}

// Union has the partitions of d and then those of the others. It keeps duplicates.
func (d Dataset[T]) Union(others ...Dataset[T]) Dataset[T] {
	parents := append([]Dataset[T]{d}, others...)
	node := graph.Node{Name: "union"}
	var starts []int
	var shapes []shape
	for _, parent := range parents {
		start, end := node.Partitions, node.Partitions+parent.Partitions()
		node.Narrow = append(node.Narrow, graph.Narrow{Parent: parent.node, Partitions: func(partition int) []int {
			if partition < start || partition >= end {
				return nil
			}
			return []int{partition - start}
		}})
		node.Partitions, starts, shapes = end, append(starts, start), append(shapes, parent.shape)
	}
	return Dataset[T]{shape: shape{b: d.b, node: d.b.Node(node), size: sizeOfAll(shapes...)}, compute: func(t *Task, partition int, emit func([]T) error) error {
		next, _ := slices.BinarySearch(starts, partition+1)
		return parents[next-1].compute(t, partition-starts[next-1], emit)
	}}
}

// Coalesce joins neighbouring partitions until there are at most n, with no shuffle. The
// steps before it then run in n tasks too; [Dataset.Repartition] avoids that.
func (d Dataset[T]) Coalesce(n int) Dataset[T] {
	d.b.Fail(atLeastOne("partitions", n))
	if n < 1 || n >= d.Partitions() {
		return d
	}
	parents := func(partition int) (list []int) {
		first, end := share(d.Partitions(), partition, n)
		for p := first; p < end; p++ {
			list = append(list, p)
		}
		return list
	}
	node := d.b.Node(graph.Node{Name: "coalesce", Partitions: n, Narrow: []graph.Narrow{{Parent: d.node, Partitions: parents}}})
	return Dataset[T]{shape: shape{b: d.b, node: node, size: d.size}, compute: func(t *Task, partition int, emit func([]T) error) error {
		for _, p := range parents(partition) {
			if err := d.compute(t, p, emit); err != nil {
				return err
			}
		}
		return nil
	}}
}

// share bounds the i-th of n nearly equal shares of total.
func share(total, i, n int) (first, end int) {
	start := func(i int) int { return total/n*i + min(i, total%n) }
	return start(i), start(i + 1)
}

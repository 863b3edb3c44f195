// Package graph is what the driver and its executors agree on: jobs as registered functions,
// the graphs that they build, and the tasks that run them.
//
// A function given to [Define] builds nodes and shuffles from its arguments. The driver
// schedules that graph and sends executors a recipe, from which a [Rebuilder] makes the same one.
// Most programs build their graphs through package dataset.
package graph

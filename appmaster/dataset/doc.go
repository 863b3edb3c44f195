// Package dataset is the typed API for data jobs. It builds graphs and runs nothing.
//
// A job is a function, registered by name with [Define], that starts datasets from sources
// such as [ReadLines], transforms them, and ends in an action such as [SaveTSV] or
// [Dataset.Count]. Steps that keep the type of the records are methods, and the others,
// such as [Map], [ReduceByKey] and [Join], are functions.
//
// Go cannot send a function to another process, so each executor calls the job's function
// again, with the same arguments. Whatever a job depends on must therefore be among them.
//
// Records need no registration. Those that are shuffled, cached or collected may be made of
// numbers, strings, times, arrays, slices, maps, pointers, structs with exported fields, and
// types that marshal themselves. Any other type fails the job before it starts.
//
// The functions given to operations run concurrently in the tasks of an executor. They may
// keep the records that they are given, but must not change what those point to, except
// where an operation says so.
package dataset

// Package commands runs programs in any language as tasks: one command, an array, a
// workflow of steps, or a mapper and a reducer. It is what `bobbin run` and `bobbin stream`
// are made of, and an ordinary application to the schedulers below it.
//
// Each step is a job of one stage, whose tasks are processes inside the executors. The
// program that calls [Work.Submit] or [Stream.Submit] is also the driver and every executor, so
// it must call [Init] first thing in main.
package commands

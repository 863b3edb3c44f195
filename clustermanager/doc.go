// Package clustermanager is how a driver reaches a cluster.
//
// A [Manager] claims a form of master URL and makes a pair for it: a [TaskScheduler],
// which decides which task runs where, and a [SchedulerBackend], which obtains
// executors and talks to them. Managers [Register] themselves, as database/sql drivers
// do. Most build their pair from packages tasks and backend, and add only the way
// that executors are started.
//
// A driver has one event loop. Unless its comment says otherwise, every method of a
// pair is called on that loop and must not block, so a pair needs no locks.
package clustermanager

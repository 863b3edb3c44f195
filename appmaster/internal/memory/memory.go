// Package memory divides an executor's memory and keeps account of it.
package memory

import "sync/atomic"

// Plan says how many bytes each use may hold. The rest of the container is for user code,
// and for garbage between collections.
type Plan struct {
	// Task is for each running task. The share is fixed, so a task spills at the same
	// records whatever runs beside it, and a rerun writes the same output.
	Task       int64
	Cache      int64
	Broadcasts int64
}

// baseline is what an idle executor takes: its code, the runtime and its connections.
const baseline = 32 << 20

// Divide plans the memory of an executor.
func Divide(container int64, cores int) Plan {
	usable := max(container-baseline, container/4)
	return Plan{Task: usable * 30 / 100 / int64(cores), Cache: usable * 15 / 100, Broadcasts: usable * 20 / 100}
}

// Budget is the memory of one task. It is for use by one goroutine.
type Budget struct{ total, held int64 }

// NewBudget returns a budget of so many bytes.
func NewBudget(total int64) *Budget { return &Budget{total: total} }

// Account opens the account of one table or buffer.
func (b *Budget) Account() *Account { return &Account{budget: b} }

// Account is the part of a budget that one table or buffer holds.
type Account struct {
	budget *Budget
	held   int64
}

// Limit is two thirds of what the other accounts leave, so that a step which fills up
// first does not starve those fused after it.
func (a *Account) Limit() int64 {
	b := a.budget
	return max((b.total-b.held+a.held)*2/3, b.total/32)
}

// Hold records that the account now holds so many bytes, and reports whether it may.
// If not, its owner should spill.
func (a *Account) Hold(bytes int64) bool {
	a.budget.held += bytes - a.held
	a.held = bytes
	return bytes <= a.Limit()
}

// Close gives everything back.
func (a *Account) Close() { a.Hold(0) }

// Pool is memory that all tasks draw on.
type Pool struct{ free atomic.Int64 }

// NewPool returns a pool of so many bytes.
func NewPool(bytes int64) *Pool {
	p := new(Pool)
	p.free.Store(bytes)
	return p
}

// Take reports whether the bytes were free, and if so takes them.
func (p *Pool) Take(bytes int64) bool {
	if p.free.Add(-bytes) < 0 {
		p.Give(bytes)
		return false
	}
	return true
}

// Give returns bytes that were taken.
func (p *Pool) Give(bytes int64) { p.free.Add(bytes) }

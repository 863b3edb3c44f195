package rpc

import (
	"container/list"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// What the calls at one door may take.
const (
	callerBytes = 64 << 20
	totalBytes  = 256 << 20
	// The last reservedBytes are for callers that hold at most modestBytes, as a heartbeat or one upload does.
	reservedBytes = 64 << 20
	modestBytes   = 4 << 20
	// heavyBytes sets apart the calls that are worth ending to make room.
	heavyBytes  = 64 << 10
	callerCalls = 32 << 10
)

// Budget shares out the memory that calls take between callers. Its zero value is ready.
//
// It refuses and never waits, since calls that each hold half a message would wait for one
// another. A caller's newest heavy call goes first, so that the older ones finish.
type Budget struct {
	mu       sync.Mutex
	held     int
	accounts map[string]*account
}

type account struct {
	caller      string
	held, calls int
	heavy       list.List // Of *Hold, the oldest first.
}

// Hold is one call's part of a [Budget].
type Hold struct {
	budget  *Budget
	account *account
	refuse  func(error)

	held  int
	place *list.Element // Among the heavy.
	over  error
}

var errReleased = status.Error(codes.Canceled, "the call has ended")

// Open starts a call's hold, which must be released. If room runs out, refuse is called once,
// from any goroutine, and must end the call without blocking.
func (b *Budget) Open(caller string, refuse func(error)) (*Hold, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.accounts[caller]
	if a == nil {
		if b.accounts == nil {
			b.accounts = map[string]*account{}
		}
		a = &account{caller: caller}
		b.accounts[caller] = a
	}
	if a.calls == callerCalls {
		return nil, status.Errorf(codes.ResourceExhausted, "%s has %d calls open, which is the limit", caller, a.calls)
	}
	a.calls++
	return &Hold{budget: b, account: a, refuse: refuse}, nil
}

// Grow takes more bytes, and fails if the call has been refused.
func (h *Hold) Grow(bytes int) error {
	for {
		victim, err := h.grow(bytes)
		if victim != nil {
			victim.refuse(err)
		}
		if victim == nil || victim == h {
			return err
		}
	}
}

// grow takes the bytes, or else frees those of a call that is to be refused.
func (h *Hold) grow(bytes int) (victim *Hold, err error) {
	b, a := h.budget, h.account
	b.mu.Lock()
	defer b.mu.Unlock()
	if h.over != nil {
		return nil, h.over
	}
	if h.place == nil && h.held+bytes > heavyBytes {
		h.place = a.heavy.PushBack(h)
	}
	if err = h.refusal(bytes); err == nil {
		h.add(bytes)
		return nil, nil
	}
	victim = h
	if newest := a.heavy.Back(); newest != nil && h.held+bytes <= callerBytes {
		victim = newest.Value.(*Hold)
	}
	victim.empty(err)
	return victim, err
}

// refusal is Unavailable if the call is worth repeating, which clients then do.
func (h *Hold) refusal(bytes int) error {
	b, a := h.budget, h.account
	switch {
	case h.held+bytes > callerBytes:
		return status.Errorf(codes.ResourceExhausted, "the call would take more than %d MiB of memory, which is the limit", callerBytes>>20)
	case a.held+bytes > callerBytes:
		return status.Errorf(codes.Unavailable, "the calls of %s take %d MiB of memory at once, which is the limit", a.caller, callerBytes>>20)
	case b.held+bytes > totalBytes || b.held+bytes > totalBytes-reservedBytes && a.held+bytes > modestBytes:
		return status.Errorf(codes.Unavailable, "all callers together are at the limit of %d MiB of memory", totalBytes>>20)
	}
	return nil
}

// Reserve charges the same caller for memory that outlasts the call, and that no refusal could free.
func (h *Hold) Reserve(bytes int) (giveBack func(), err error) {
	reserved, err := h.budget.Open(h.account.caller, nil)
	if err != nil {
		return nil, err
	}
	h.budget.mu.Lock()
	if err = reserved.refusal(bytes); err == nil {
		reserved.add(bytes)
	}
	h.budget.mu.Unlock()
	if err != nil {
		reserved.Release()
		return nil, err
	}
	return reserved.Release, nil
}

func (h *Hold) add(bytes int) {
	h.held += bytes
	h.account.held += bytes
	h.budget.held += bytes
}

func (h *Hold) empty(why error) {
	h.add(-h.held)
	h.over = why
	if h.place != nil {
		h.account.heavy.Remove(h.place)
	}
}

// Shrink gives bytes back.
func (h *Hold) Shrink(bytes int) {
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.add(-min(bytes, h.held))
}

// Release gives everything back. Call it once.
func (h *Hold) Release() {
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.empty(errReleased)
	if h.account.calls--; h.account.calls == 0 {
		delete(h.budget.accounts, h.account.caller)
	}
}

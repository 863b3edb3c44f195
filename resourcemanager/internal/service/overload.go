package service

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
)

// What one user may ask of the leader, through all doors together.
const (
	callsPerSecond = 2000
	callsInABurst  = 20_000
	maxOpenCalls   = 16_384 // enough to wait for every application that a user may have
	// laneWidth is how many of a user's events one round takes. It bounds how long anyone else waits for them.
	laneWidth = 32
)

// allowances refuses people who call too much. Masters are never refused, since that would fail
// their work; their lane slows them instead.
type allowances struct {
	mu     sync.Mutex
	byUser map[string]*allowance
}

type allowance struct {
	rate *rate.Limiter
	open int
}

func (as *allowances) take(caller auth.Principal, now time.Time) (giveBack func(), err error) {
	if caller.Role != auth.RoleUser && caller.Role != auth.RoleAdmin && caller.Role != auth.RoleMonitor {
		return func() {}, nil
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	a := as.byUser[caller.Name]
	if a == nil {
		if as.byUser == nil {
			as.byUser = map[string]*allowance{}
		}
		a = &allowance{rate: rate.NewLimiter(callsPerSecond, callsInABurst)}
		as.byUser[caller.Name] = a
	}
	switch {
	case a.open >= maxOpenCalls:
		return nil, status.Errorf(codes.ResourceExhausted, "%s has %d calls open, which is the limit", caller, a.open)
	case !a.rate.AllowN(now, 1):
		return nil, status.Errorf(codes.ResourceExhausted, "%s makes more than %d calls a second, which is the limit", caller, callsPerSecond)
	}
	a.open++
	return func() {
		as.mu.Lock()
		defer as.mu.Unlock()
		a.open--
	}, nil
}

// A lane holds the places of the events that one user, or one user's masters, have in the loop's queue.
type lane chan struct{}

func (l lane) leave() {
	if l != nil {
		<-l
	}
}

type lanes struct{ byCaller sync.Map }

// of returns nil for daemons, whose events never wait behind one another's.
func (ls *lanes) of(caller auth.Principal) lane {
	if caller.Role != auth.RoleUser && caller.Role != auth.RoleAdmin && caller.Role != auth.RoleMonitor && caller.Role != auth.RoleAttempt {
		return nil
	}
	caller.Attempt = ""
	l, found := ls.byCaller.Load(caller)
	if !found {
		l, _ = ls.byCaller.LoadOrStore(caller, make(lane, laneWidth))
	}
	return l.(lane)
}

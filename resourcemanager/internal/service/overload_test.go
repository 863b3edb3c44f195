package service_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/service"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

// callAs runs f in a round that needs a commit.
func (m *manager) callAs(t *testing.T, role auth.Role, name string, f func()) error {
	ctx := as(t.Context(), role, name)
	_, err := service.Change(ctx, m.Service, func(l *leader.Leader) (api.ApplicationID, error) {
		f()
		return l.Reserve(auth.FromContext(ctx)), nil
	})
	return err
}

func TestAFloodFromOneUserPutsLittleAheadOfAnyoneElse(t *testing.T) {
	for _, role := range []auth.Role{auth.RoleUser, auth.RoleAttempt} {
		synctest.Test(t, func(t *testing.T) {
			m, served := lead(t), 0
			for range 5000 {
				go func() { _ = m.callAs(t, role, "mallory", func() { served++ }) }()
			}
			synctest.Wait() // The log is held, so the flood has backed up as far as it can.
			before, ahead := served, map[auth.Role]int{}
			for _, other := range []auth.Role{auth.RoleUser, auth.RoleNode} {
				go func() { _ = m.callAs(t, other, "other", func() { ahead[other] = served - before }) }()
			}
			synctest.Wait()
			m.passing(func() {})
			if served != 5000 || len(ahead) != 2 || ahead[auth.RoleUser] > 32 || ahead[auth.RoleNode] > 32 {
				t.Errorf("%d calls of the flood were served, and these many went ahead of others: %v", served, ahead)
			}
		})
	}
}

func wantExhausted(t *testing.T, err error, words string) {
	t.Helper()
	if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a refusal with %q", err, words)
	}
}

func TestAUserPastTheRateIsRefusedAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := lead(t)
		list := func(name string) error {
			_, err := m.ListNodes(as(t.Context(), auth.RoleUser, name), &api.ListNodesRequest{})
			return err
		}
		for range 20_000 {
			if err := list("mallory"); err != nil {
				t.Fatal(err)
			}
		}
		wantExhausted(t, list("mallory"), "more than 2000 calls a second")
		other := list("alice")
		time.Sleep(time.Millisecond)
		if later := list("mallory"); other != nil || later != nil {
			t.Errorf("another user got %v, and the same one later %v", other, later)
		}
	})
}

func TestAUserWithTooManyOpenCallsIsRefusedAtOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("too many goroutines for the race detector")
	}
	synctest.Test(t, func(t *testing.T) {
		m := lead(t)
		for range 16_384 {
			go func() { _ = m.callAs(t, auth.RoleUser, "mallory", func() {}) }()
		}
		synctest.Wait()
		wantExhausted(t, m.callAs(t, auth.RoleUser, "mallory", func() {}), "16384 calls open")
	})
}

func TestOneUserCannotTakeEveryPlaceForAnApplication(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, requests := lead(t), 0
		submitAll := func(user string) (accepted int, err error) {
			for ; err == nil; accepted++ {
				requests++
				_, err = m.Submit(as(t.Context(), auth.RoleUser, user), &api.SubmitRequest{RequestId: fmt.Sprint(requests), Spec: &api.ApplicationSpec{}})
			}
			return accepted - 1, err
		}
		var first, second int
		var errFirst, errSecond error
		m.passing(func() {
			first, errFirst = submitAll("mallory")
			second, errSecond = submitAll("alice")
		})
		wantExhausted(t, errFirst, "last 1000 places are for users with fewer")
		wantExhausted(t, errSecond, "which is its limit")
		if first != 9000 || second != 1000 {
			t.Errorf("the first user got %d, and the second %d", first, second)
		}
	})
}

package rpc

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func open(t *testing.T, b *Budget, caller string, bytes int) (*Hold, error) {
	hold, err := b.Open(caller, func(error) {})
	if err != nil {
		t.Fatal(err)
	}
	return hold, hold.Grow(bytes)
}

func TestACallersNewestHeavyCallMakesRoomForItsOlderAndLighterOnes(t *testing.T) {
	b := new(Budget)
	older, _ := open(t, b, "alice", callerBytes/2)
	newer, _ := open(t, b, "alice", callerBytes/2)
	if _, err := open(t, b, "alice", 1<<20); status.Code(err) != codes.Unavailable {
		t.Errorf("a third heavy call: %v", err)
	}
	if _, err := open(t, b, "alice", 100); err != nil || older.Grow(1) != nil || newer.Grow(1) == nil {
		t.Errorf("a light call: %v; the older: %v; the newer: %v", err, older.over, newer.over)
	}
	if _, err := open(t, b, "bob", callerBytes+1); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a call that can never fit: %v", err)
	}
}

func TestModestCallersHaveRoomWhenTheOthersHaveTakenAllTheyCan(t *testing.T) {
	b := new(Budget)
	for i := range 10 {
		_, _ = open(t, b, fmt.Sprint("greedy", i), callerBytes)
	}
	if _, err := open(t, b, "node", modestBytes); err != nil || b.held != totalBytes-reservedBytes+modestBytes {
		t.Errorf("%v, with %d held", err, b.held)
	}
}

func TestABudgetKeepsItsBoundsAndEndsEmpty(t *testing.T) {
	random, b := rand.New(rand.NewPCG(1, 2)), new(Budget)
	var holds []*Hold
	for range 20_000 {
		hold, _ := open(t, b, fmt.Sprint(random.IntN(40)), random.IntN(1<<random.IntN(27)))
		holds = append(holds, hold)
		_ = holds[random.IntN(len(holds))].Grow(random.IntN(1 << 20))
		holds[random.IntN(len(holds))].Shrink(random.IntN(1 << 20))
		if b.held > totalBytes || hold.account.held > callerBytes {
			t.Fatalf("%d are held, %d by one caller", b.held, hold.account.held)
		}
		if i := random.IntN(500); i < len(holds) {
			holds[i].Release()
			holds = slices.Delete(holds, i, i+1)
		}
	}
	for _, hold := range holds {
		hold.Release()
	}
	if b.held != 0 || len(b.accounts) != 0 {
		t.Errorf("%d bytes and %d accounts are left", b.held, len(b.accounts))
	}
}

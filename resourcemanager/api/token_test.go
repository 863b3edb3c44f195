package api_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestOneWrongClockExpiresNoToken(t *testing.T) {
	issued := time.UnixMilli(1_800_000_000_000)
	claims := &api.TokenClaims{ExpiresMs: issued.Add(10 * time.Minute).UnixMilli()}
	var clock api.LeaderClock
	ahead := issued.Add(time.Hour)
	clock.Set(&api.NodeOrders{NowMs: issued.UnixMilli()}, ahead)
	if clock.Expired(claims, ahead.Add(9*time.Minute)) || !clock.Expired(claims, ahead.Add(11*time.Minute)) {
		t.Error("a node whose clock is ahead misjudges a token's age")
	}
	clock.Set(&api.NodeOrders{NowMs: ahead.UnixMilli()}, issued)
	if clock.Expired(claims, issued) {
		t.Error("a leader whose clock was ahead still expires tokens")
	}
}

func FuzzOnlySignedContainerTokensAreBelieved(f *testing.F) {
	key, signed := api.NewTokenKey([]byte("secret"), "n1", 1), &api.TokenClaims{ContainerId: "c", User: "ann"}
	f.Add(key.Sign(signed))
	f.Add(api.NewTokenKey([]byte("secret"), "n1", 2).Sign(&api.TokenClaims{User: "root"}))
	f.Fuzz(func(t *testing.T, token string) {
		api.PeekToken(token)
		if claims, err := key.Verify(token); err == nil && !proto.Equal(claims, signed) {
			t.Errorf("believed %v", claims)
		}
	})
}

package auth

import (
	"crypto/ed25519"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
)

func FuzzOnlySignedClaimsAreBelieved(f *testing.F) {
	key, signed := Key(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))), &Claims{Role: string(RoleUser), Name: "ann"}
	f.Add(signed.Token(key))
	f.Add((&Claims{Role: string(RoleAdmin), Name: "ann"}).Token(NewKey()))
	f.Add(tokenPrefix)
	f.Fuzz(func(t *testing.T, token string) {
		_, _ = PeekToken(token)
		if claims, err := VerifyToken(key.Public(), token, time.Now()); err == nil && !proto.Equal(claims, signed) {
			t.Errorf("believed %v", claims)
		}
	})
}

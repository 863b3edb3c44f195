package hadoopipc

import (
	"crypto/hmac"
	"crypto/sha256"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/ipcpb"
)

// Token is Hadoop's credential: an identifier that anyone may see, and a password.
type Token = ipcpb.Token

// DeriveToken makes a Hadoop token of one of Bobbin's, which signs the given claims. The claims
// are the identifier, so that whoever holds the signing key can sign them again and find the
// Password, with nothing stored.
func DeriveToken(kind string, claims proto.Message, signed string) *Token {
	identifier, _ := proto.MarshalOptions{Deterministic: true}.Marshal(claims) // They were encoded when they were signed.
	return &Token{Identifier: identifier, Password: Password(signed), Kind: &kind, Service: new("")}
}

// DeriveFromBearer is DeriveToken for the credential of a user or an attempt.
func DeriveFromBearer(kind, bearer string) (*Token, error) {
	claims, err := auth.PeekToken(bearer)
	if err != nil {
		return nil, err
	}
	return DeriveToken(kind, claims, bearer), nil
}

// Password is one-way. Frameworks copy their tokens far and wide, and a copy must open no other door.
func Password(signed string) []byte {
	mac := hmac.New(sha256.New, []byte(signed))
	mac.Write([]byte("hadoop token password"))
	return mac.Sum(nil)
}

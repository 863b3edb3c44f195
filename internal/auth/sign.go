package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
)

// errBadSignature means that a token is damaged, or that another cluster signed it.
var errBadSignature = errors.New("the token was not issued by this cluster")

// Key signs tokens. It is kept in the replicated log.
type Key []byte

// PublicKey verifies what a Key has signed.
type PublicKey []byte

// NewKey returns a random key.
func NewKey() Key {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return Key(ed25519.NewKeyFromSeed(seed))
}

// Public returns the half of the key that nodes receive.
func (k Key) Public() PublicKey { return PublicKey(k[ed25519.SeedSize:]) }

// sign returns claims with a signature that also covers their type, so that one kind of
// token never passes for another. Equal claims give equal tokens.
func sign(key Key, claims proto.Message) []byte {
	body, err := proto.MarshalOptions{Deterministic: true}.Marshal(claims)
	if err != nil {
		panic(fmt.Sprintf("auth: claims hold text that is not UTF-8: %v", err))
	}
	return append(body, ed25519.Sign(ed25519.PrivateKey(key), signedText(claims, body))...)
}

// verify checks a token from sign and fills in claims. Any expiry is the caller's to check.
func verify(key PublicKey, token []byte, claims proto.Message) error {
	end := len(token) - ed25519.SignatureSize
	if end < 0 || len(key) != ed25519.PublicKeySize ||
		!ed25519.Verify(ed25519.PublicKey(key), signedText(claims, token[:end]), token[end:]) {
		return errBadSignature
	}
	return proto.Unmarshal(token[:end], claims)
}

// peek reads a token's claims and checks nothing. It is for the token's holder.
func peek(token []byte, claims proto.Message) error {
	if len(token) < ed25519.SignatureSize {
		return errBadSignature
	}
	return proto.Unmarshal(token[:len(token)-ed25519.SignatureSize], claims)
}

func signedText(claims proto.Message, body []byte) []byte {
	return append([]byte(proto.MessageName(claims)+"\x00"), body...)
}

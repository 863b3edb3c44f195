package api

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

// TokenKey signs and checks the container and log tokens of one node. Only that node and the
// resource managers hold it, so a token is good nowhere else and no node can forge another's.
type TokenKey []byte

// ErrBadToken means that a token was altered, is for another node, or dates from before the node was lost.
var ErrBadToken = errors.New("the token is not valid on this node")

// NewTokenKey derives a node's key from the cluster's secret. The incarnation rises each
// time that the node's containers are given up.
func NewTokenKey(secret []byte, node string, incarnation uint32) TokenKey {
	return TokenKey(secret).appendMAC(nil, fmt.Appendf(nil, "node token key %d %s", incarnation, node))
}

// Sign returns the token that states claims.
func (k TokenKey) Sign(claims *TokenClaims) string {
	// Marshal fails only on text that is not UTF-8, and claims are made of text that came by protobuf.
	body, _ := proto.MarshalOptions{Deterministic: true}.MarshalAppend(make([]byte, 0, 192), claims)
	return base64.RawURLEncoding.EncodeToString(k.appendMAC(body, body))
}

// Verify returns what a token states. Whether it has expired is the caller's to check,
// since an old token still stops its container.
func (k TokenKey) Verify(token string) (*TokenClaims, error) {
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(raw) < sha256.Size || len(k) == 0 {
		return nil, ErrBadToken
	}
	body, mac := raw[:len(raw)-sha256.Size], raw[len(raw)-sha256.Size:]
	claims := new(TokenClaims)
	if !hmac.Equal(mac, k.appendMAC(nil, body)) || proto.Unmarshal(body, claims) != nil {
		return nil, ErrBadToken
	}
	return claims, nil
}

const nodeTokenHeader = "bobbin-node-token" //nolint:gosec // The name of a header.

// WithNodeToken puts one of a request's tokens in its headers, without which a node does not read the request.
func WithNodeToken(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, nodeTokenHeader, token)
}

// NodeToken returns the token in an incoming call's headers, if there is one.
func NodeToken(ctx context.Context) string {
	return cmp.Or(metadata.ValueFromIncomingContext(ctx, nodeTokenHeader)...)
}

// PeekToken returns what a token states, unchecked, or nil if it is no token.
func PeekToken(token string) *TokenClaims {
	raw, err := base64.RawURLEncoding.DecodeString(token)
	claims := new(TokenClaims)
	if err != nil || len(raw) < sha256.Size || proto.Unmarshal(raw[:len(raw)-sha256.Size], claims) != nil {
		return nil
	}
	return claims
}

func (k TokenKey) appendMAC(to, message []byte) []byte {
	mac := hmac.New(sha256.New, k)
	mac.Write(message)
	return mac.Sum(to)
}

// Expired reports whether the token is too old to start a container or open a log.
func (c *TokenClaims) Expired(now time.Time) bool { return now.UnixMilli() > c.GetExpiresMs() }

// LeaderClock is what a node knows of the clock by which its tokens were dated. It is safe for concurrent use.
type LeaderClock struct{ behindMs atomic.Int64 }

// Set takes the leader's time from orders that have just arrived.
func (c *LeaderClock) Set(orders *NodeOrders, now time.Time) {
	c.behindMs.Store(max(0, now.UnixMilli()-orders.GetNowMs()))
}

// Expired reports whether a token is too old by both the node's clock and the leader's, so that
// one wrong clock fails no container.
func (c *LeaderClock) Expired(claims *TokenClaims, now time.Time) bool {
	return claims.Expired(now.Add(-time.Duration(c.behindMs.Load()) * time.Millisecond))
}

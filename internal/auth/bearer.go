package auth

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/rpc"
)

// tokenPrefix versions the format, and lets secret scanners recognise a token.
const tokenPrefix = "bobbin1."

// Token signs the claims and returns them as a bearer token.
func (c *Claims) Token(key Key) string {
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(sign(key, c))
}

// Principal returns the caller that the claims describe.
func (c *Claims) Principal() Principal {
	return Principal{Role: Role(c.GetRole()), Name: c.GetName(), Attempt: c.GetAttempt()}
}

// VerifyToken returns the claims of a bearer token that key signed and that has not expired.
func VerifyToken(key PublicKey, token string, now time.Time) (*Claims, error) {
	claims := &Claims{}
	if err := verify(key, decodeToken(token), claims); err != nil {
		return nil, err
	}
	if expiry := time.Unix(claims.GetExpiresUnix(), 0); claims.GetExpiresUnix() != 0 && now.After(expiry) {
		return nil, fmt.Errorf("the token expired at %s", expiry.UTC().Format(time.RFC3339))
	}
	return claims, nil
}

// PeekToken returns a bearer token's claims unchecked.
func PeekToken(token string) (*Claims, error) {
	claims := &Claims{}
	return claims, peek(decodeToken(token), claims)
}

// decodeToken returns nil for text that is no token.
func decodeToken(token string) []byte {
	text, ok := strings.CutPrefix(strings.TrimSpace(token), tokenPrefix)
	signed, err := base64.RawURLEncoding.DecodeString(text)
	if !ok || err != nil {
		return nil
	}
	return signed
}

// Bearer sends a token with every call. Pass it to grpc.WithPerRPCCredentials.
type Bearer string

// GetRequestMetadata implements credentials.PerRPCCredentials.
func (b Bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity implements credentials.PerRPCCredentials.
func (Bearer) RequireTransportSecurity() bool { return true }

// Authenticate refuses every call that has neither a daemon's certificate nor a bearer
// token that check accepts. Handlers find the caller with FromContext.
func Authenticate(check func(token string) (Principal, error)) rpc.Middleware {
	return func(ctx context.Context, _ string, next func(context.Context) error) error {
		if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
			p, err := check(strings.TrimPrefix(values[0], "Bearer "))
			if _, decided := status.FromError(err); !decided {
				err = status.Errorf(codes.Unauthenticated, "the credential was refused: %v", err)
			}
			if err != nil {
				return err
			}
			return next(NewContext(ctx, p))
		}
		if caller, ok := peer.FromContext(ctx); ok {
			info, _ := caller.AuthInfo.(credentials.TLSInfo)
			if p, ok := PeerOf(info.State); ok {
				return next(NewContext(ctx, p))
			}
		}
		return status.Error(codes.Unauthenticated, "the call carries no credential")
	}
}

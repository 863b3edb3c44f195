// Package auth says who is calling. Daemons hold certificates from the cluster's own
// authority; users and application attempts hold signed bearer tokens.
package auth

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Role is a kind of caller.
type Role string

// The roles. The first two come from certificates, the others from tokens.
const (
	RoleManager Role = "manager"
	RoleNode    Role = "node"
	RoleAdmin   Role = "admin"
	RoleUser    Role = "user"
	RoleMonitor Role = "monitor" // Prometheus, which may list what to scrape and nothing else.
	RoleAttempt Role = "attempt" // An application master, which acts for its attempt alone.
	RoleJoiner  Role = "joiner"  // A daemon that may ask for a certificate and nothing else.
)

// Principal is an authenticated caller.
type Principal struct {
	Role Role
	// Name is the user's or the daemon's. For an attempt it is the application's owner, and
	// for a joiner the role that it may take.
	Name string
	// Attempt is the attempt's id, for RoleAttempt.
	Attempt string
}

func (p Principal) String() string {
	switch p.Role {
	case RoleAttempt:
		return p.Attempt
	case RoleAdmin:
		return "user " + p.Name
	}
	return fmt.Sprintf("%s %s", p.Role, p.Name)
}

type principalKey struct{}

// NewContext returns a context that carries p.
func NewContext(ctx context.Context, p Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// FromContext returns the caller, or a principal with no role.
func FromContext(ctx context.Context) Principal {
	p, _ := ctx.Value(principalKey{}).(Principal)
	return p
}

// Require returns the caller if it has one of the roles, and else a PermissionDenied status.
func Require(ctx context.Context, roles ...Role) (Principal, error) {
	p := FromContext(ctx)
	if !slices.Contains(roles, p.Role) {
		return Principal{}, status.Errorf(codes.PermissionDenied, "%s may not do this: it takes the %s role", p, roles[0])
	}
	return p, nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}$`)

// CheckName refuses a user's or daemon's name that would not be safe in a path or a table.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the name %.80q must be 1 to 64 letters, digits or _ . @ -, and begin with a letter, digit or _", name)
	}
	return nil
}

var validHost = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_.-]*[A-Za-z0-9_])?$`)

// CheckHost refuses what cannot be a daemon's host in a certificate and in a URL.
func CheckHost(host string) error {
	if ip := net.ParseIP(host); ip.IsUnspecified() || ip == nil && (len(host) > 253 || !validHost.MatchString(host)) {
		return fmt.Errorf("--host must be a name or address by which other machines reach this one, without a port or brackets, not %.80q", host)
	}
	return nil
}

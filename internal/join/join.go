// Package join is how a daemon trades a join token for its certificate, and finds its
// cluster again on later starts.
package join

import (
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// EnvToken keeps a join token off the command line, where other users could read it.
const EnvToken = "BOBBIN_JOIN_TOKEN" //nolint:gosec // The name of a variable.

// ExitRemoved is the exit code of a manager that is no member any more, so that a
// supervisor can know not to start it again.
const ExitRemoved = 3

const (
	addressesFile    = "managers.json"
	addressesVersion = 1
)

// Options describes the daemon.
type Options struct {
	// Dir is the daemon's folder.
	Dir string
	// Name defaults to the one that the daemon joined under, then to the machine's.
	Name string
	// Host is how others reach the daemon.
	Host string
	// Token is a join token or the path of a file that holds one. The default is
	// $BOBBIN_JOIN_TOKEN. It is ignored once the daemon has joined.
	Token string
	// Addresses are managers to try besides those that the token or the folder names.
	Addresses []string
}

// FlagSet is a flag or pflag FlagSet. Jobs link this package, and should not have to link pflag.
type FlagSet interface {
	StringVar(value *string, name, initial, usage string)
}

// AddFlag defines --join.
func AddFlag(flags FlagSet, token *string) {
	flags.StringVar(token, "join", "", "the `token` from \"bobbin cluster add\", or a file that holds it; needed on the first start only (default $"+EnvToken+")")
}

// Node returns a node's identity, and a client that holds it. It joins first if it has no
// certificate, or one that expired while it was away.
func Node(ctx context.Context, options Options) (*auth.Identity, *client.Client, error) {
	identity, err := Load(options, auth.RoleNode)
	if errors.Is(err, fs.ErrNotExist) {
		identity, err = joinAsNode(ctx, options)
	} else if err == nil && time.Now().After(identity.Expiry()) {
		expiry := identity.Expiry().UTC().Format(time.RFC3339)
		options.Name = identity.Name
		if identity, err = joinAsNode(ctx, options); err != nil {
			err = fmt.Errorf("the node's certificate expired at %s, so it must join again: %w", expiry, err)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	c, err := Connect(identity, options)
	return identity, c, err
}

func joinAsNode(ctx context.Context, options Options) (*auth.Identity, error) {
	identity, _, err := Request(ctx, options, auth.RoleNode)
	if err != nil {
		return nil, err
	}
	return identity, identity.Save(options.Dir)
}

// NodeRenewal renews a node's certificate by asking the leader.
func NodeRenewal(identity *auth.Identity, cluster *client.Client, dir, host string) auth.Renewal {
	return auth.Renewal{Identity: identity, Dir: dir, Host: host, Issue: func(ctx context.Context, public crypto.PublicKey) (string, error) {
		der, err := x509.MarshalPKIXPublicKey(public)
		if err != nil {
			return "", err
		}
		response, err := api.NewClusterClient(cluster.Leader()).RenewCertificate(ctx, &api.JoinRequest{Host: host, PublicKey: der})
		return response.GetCertificate(), err
	}}
}

// Load returns the identity of a daemon that has joined. Otherwise the error is fs.ErrNotExist.
func Load(options Options, role auth.Role) (*auth.Identity, error) {
	identity, err := auth.LoadIdentity(options.Dir)
	if err != nil {
		return nil, err
	}
	if identity.Role != role || options.Name != "" && options.Name != identity.Name {
		return nil, fmt.Errorf("%s belongs to the %s: every daemon needs a folder of its own", options.Dir, identity.Principal)
	}
	return identity, nil
}

// Request asks the cluster for a certificate, and notes the managers' addresses in the
// folder. Saving the identity is left to the caller, for that is what completes the join.
func Request(ctx context.Context, options Options, role auth.Role) (identity *auth.Identity, lineage string, err error) {
	token, claims, err := readToken(options, role)
	if err != nil {
		return nil, "", err
	}
	request := &api.JoinRequest{Name: options.Name, Host: options.Host}
	if request.GetName() == "" {
		if request.Name, err = os.Hostname(); err != nil {
			return nil, "", err
		}
	}
	key, keyPEM, err := auth.NewPrivateKey()
	if err != nil {
		return nil, "", err
	}
	if request.PublicKey, err = x509.MarshalPKIXPublicKey(key.Public()); err != nil {
		return nil, "", err
	}
	c, err := client.New(client.Config{
		Addresses: slices.Concat(options.Addresses, claims.GetAddresses()),
		Token:     token,
		TLS:       auth.PinnedConfig(claims.GetAuthorityHash()),
	})
	if err != nil {
		return nil, "", err
	}
	defer c.Close()
	response, err := api.NewClusterClient(c.Leader()).Join(ctx, request)
	if err != nil {
		return nil, "", fmt.Errorf("joining the cluster: %w", err)
	}
	if err := os.MkdirAll(options.Dir, 0o711); err != nil {
		return nil, "", fmt.Errorf("--dir: %w", err)
	}
	if err := Remember(options.Dir, c.Addresses()); err != nil {
		return nil, "", err
	}
	authority := auth.Authority{Certificate: response.GetAuthority(), Key: response.GetAuthorityKey()}
	identity, err = auth.ParseIdentity(authority, response.GetCertificate(), keyPEM)
	return identity, response.GetLineage(), err
}

func readToken(options Options, role auth.Role) (string, *auth.Claims, error) {
	token := cmp.Or(options.Token, os.Getenv(EnvToken))
	if token == "" {
		return "", nil, fmt.Errorf("%s has not joined a cluster: pass --join with the token from `bobbin cluster add %s`", options.Dir, role)
	}
	if data, err := os.ReadFile(token); err == nil {
		token = strings.TrimPrefix(string(data), "\ufeff")
	}
	token = strings.TrimSpace(token)
	claims, err := auth.PeekToken(token)
	if err != nil || auth.Role(claims.GetRole()) != auth.RoleJoiner {
		return "", nil, fmt.Errorf("--join takes the whole token that `bobbin cluster add %s` prints, or a readable file that holds it", role)
	}
	if claims.GetName() != string(role) {
		return "", nil, fmt.Errorf("the join token is for a %s: get one with `bobbin cluster add %s`", claims.GetName(), role)
	}
	return token, claims, nil
}

// Remember notes the managers' addresses in a daemon's folder.
func Remember(dir string, addresses []string) error {
	return ondisk.Write(filepath.Join(dir, addressesFile), addressesVersion, addresses)
}

// Connect returns a client that holds a daemon's certificate, and that keeps the addresses
// in the daemon's folder current.
func Connect(identity *auth.Identity, options Options) (*client.Client, error) {
	remembered, err := ondisk.Read[[]string](filepath.Join(options.Dir, addressesFile), addressesVersion)
	if err != nil && len(options.Addresses) == 0 {
		return nil, err
	}
	return client.New(client.Config{
		Addresses: slices.Concat(options.Addresses, remembered),
		Authority: identity.Authority.Certificate,
		TLS:       identity.ClientConfig(auth.RoleManager),
		// After a failure the old addresses remain, and they have just led to the leader.
		OnNewManager: func(addresses []string) { _ = Remember(options.Dir, addresses) },
	})
}

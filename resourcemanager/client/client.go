// Package client is how submitters, application masters and nodes call the resource
// manager. It finds the leader, follows it through a failover, and learns of new managers.
package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/profile"
)

// The variables in which the cluster tells an application master how to reach it.
const (
	EnvManagers  = "BOBBIN_MANAGERS"
	EnvAuthority = "BOBBIN_CA"
	EnvToken     = "BOBBIN_TOKEN" //nolint:gosec // The name of a variable.
)

// ErrNoProfile is what Connect returns when no profile is named and the user has none.
var ErrNoProfile = profile.ErrNone

// Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	config Config

	mu       sync.Mutex
	managers map[string]*manager
	members  []string // As the leader last listed them.
	hearsay  []string // What other managers have listed since.
	leader   string   // A guess.
	served   bool     // Whether a leader has ever answered.
	closed   bool
}

// Options says where Connect finds the cluster.
type Options struct {
	// Profile is a profile's path. The default is $BOBBIN_PROFILE, then the user's config folder.
	Profile string
	// Addresses, if any, take the place of the profile's.
	Addresses []string
}

// Config describes a connection in full.
type Config struct {
	// Addresses are host:port of some of the managers.
	Addresses []string
	// Authority is the cluster's CA certificate, in PEM.
	Authority string
	// Token is a user's or an attempt's credential.
	Token string
	// TLS takes the place of the settings made from Authority. Daemons put their certificate here.
	TLS *tls.Config
	// OnNewManager hears the managers' addresses whenever they include one that is new.
	OnNewManager func(addresses []string)
}

// Connect returns a client for the cluster of a profile. Nothing is sent before the first call.
func Connect(options Options) (*Client, error) {
	path, err := profile.Find(options.Profile)
	if err != nil {
		return nil, err
	}
	p, err := profile.Load(path)
	if err != nil {
		return nil, err
	}
	config := Config{Addresses: options.Addresses, Authority: p.Authority, Token: strings.TrimSpace(p.Token)}
	if len(config.Addresses) == 0 {
		config.Addresses, config.OnNewManager = p.Addresses, keepCurrent(path, p)
	}
	return New(config)
}

// keepCurrent rewrites a profile's addresses, so that it outlives the managers that it
// first named. A profile that is read-only, or a link to a shared one, is left alone.
func keepCurrent(path string, p profile.Profile) func([]string) {
	return func(addresses []string) {
		if info, err := os.Lstat(path); err == nil && info.Mode() == 0o600 {
			current := p
			current.Addresses = addresses
			_ = current.Save(path) // The old addresses have just proved to work.
		}
	}
}

// FromEnvironment returns the client of an application master that the cluster has started.
func FromEnvironment() (*Client, error) {
	if os.Getenv(EnvToken) == "" {
		return nil, errors.New("this process is not an application master: " + EnvToken + " is not set")
	}
	return New(Config{
		Addresses: strings.Split(os.Getenv(EnvManagers), ","),
		Authority: os.Getenv(EnvAuthority),
		Token:     os.Getenv(EnvToken),
	})
}

// New returns a client. Nothing is sent before the first call.
func New(config Config) (*Client, error) {
	if len(config.Addresses) == 0 {
		return nil, errors.New("no resource manager's address was given")
	}
	for _, address := range config.Addresses {
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
			return nil, fmt.Errorf("the resource manager's address %q is not host:port", address)
		}
	}
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the credential is damaged: it holds characters that no token has")
	}
	if config.TLS == nil {
		var err error
		if config.TLS, err = auth.ClientConfig(config.Authority, auth.RoleManager); err != nil {
			return nil, err
		}
	}
	return &Client{config: config, managers: map[string]*manager{}}, nil
}

// WithToken returns a new client for the same cluster that holds another credential, such
// as the attempt's that an unmanaged master receives. It needs closing too.
func (c *Client) WithToken(token string) *Client {
	config := c.config
	config.Token, config.OnNewManager = token, nil
	c.mu.Lock()
	defer c.mu.Unlock()
	return &Client{config: config, managers: map[string]*manager{}, members: c.members, leader: c.leader, served: c.served}
}

// NodeTLS returns the settings for dialling this cluster's node managers.
func (c *Client) NodeTLS() (*tls.Config, error) {
	return auth.ClientConfig(c.config.Authority, auth.RoleNode)
}

// Addresses returns the managers that the client knows of, the likely leader first.
func (c *Client) Addresses() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var addresses []string
	for _, address := range slices.Concat([]string{c.leader}, c.members, c.hearsay, c.config.Addresses) {
		if address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Close ends every connection, and with them the calls under way.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	var errs []error
	for _, m := range c.managers {
		errs = append(errs, m.conn.Close())
	}
	clear(c.managers)
	return errors.Join(errs...)
}

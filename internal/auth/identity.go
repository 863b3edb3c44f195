package auth

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
)

const (
	identityFile    = "identity.json"
	identityVersion = 1
)

// Identity is a daemon's certificate and key, with the authority that it trusts.
type Identity struct {
	Principal
	Authority Authority

	root *x509.Certificate
	// held changes with each renewal. TLS settings made earlier follow it.
	held atomic.Pointer[credential]
}

type credential struct {
	stored storedIdentity
	pair   tls.Certificate
}

type storedIdentity struct {
	Authority   Authority `json:"authority"`
	Certificate string    `json:"certificate"`
	Key         string    `json:"key"`
}

// ParseIdentity assembles an identity from PEM.
func ParseIdentity(authority Authority, certificate, key string) (*Identity, error) {
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		return nil, err
	}
	root, err := parseCertificate(authority.Certificate)
	if err != nil {
		return nil, err
	}
	// Sending the authority along lets a joiner, who knows only its hash, check the chain.
	for block, rest := pem.Decode([]byte(authority.Certificate)); block != nil; block, rest = pem.Decode(rest) {
		pair.Certificate = append(pair.Certificate, block.Bytes)
	}
	id := &Identity{Principal: principalOf(pair.Leaf), Authority: authority, root: root}
	id.held.Store(&credential{storedIdentity{authority, certificate, key}, pair})
	return id, nil
}

// LoadIdentity reads the identity in a daemon's folder. With none, the error is fs.ErrNotExist.
func LoadIdentity(dir string) (*Identity, error) {
	path := filepath.Join(dir, identityFile)
	stored, err := ondisk.Read[storedIdentity](path, identityVersion)
	if err != nil {
		return nil, err
	}
	identity, err := ParseIdentity(stored.Authority, stored.Certificate, stored.Key)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return identity, nil
}

// Save writes the identity into a daemon's folder, for its owner's eyes only.
func (id *Identity) Save(dir string) error {
	return ondisk.Write(filepath.Join(dir, identityFile), identityVersion, id.held.Load().stored)
}

// AuthorityHash is what join tokens pin.
func (id *Identity) AuthorityHash() []byte {
	hash := sha256.Sum256(id.root.Raw)
	return hash[:]
}

// ServerConfig lets in callers without a certificate, since they may hold a token. Use it
// together with Authenticate.
func (id *Identity) ServerConfig() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS13,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &id.held.Load().pair, nil },
		ClientAuth:     tls.VerifyClientCertIfGiven,
		ClientCAs:      poolOf(id.root),
	}
}

// ClientConfig presents the certificate to a daemon of the given role.
func (id *Identity) ClientConfig(server Role) *tls.Config {
	config := clientConfig(id.root, server)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &id.held.Load().pair, nil }
	return config
}

// ClientConfig is for a token's holder. It accepts only a daemon of the given role that
// the authority, whose certificate is given in PEM, has certified.
func ClientConfig(authority string, server Role) (*tls.Config, error) {
	root, err := parseCertificate(authority)
	if err != nil {
		return nil, err
	}
	return clientConfig(root, server), nil
}

func clientConfig(root *x509.Certificate, server Role) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		RootCAs:    poolOf(root),
		ServerName: serverName(server),
		// A daemon chooses its own host name, so names in a certificate do not prove its role.
		VerifyConnection: func(state tls.ConnectionState) error { return checkRole(state.PeerCertificates[0], server) },
	}
}

// PinnedConfig accepts only a manager whose authority has the given hash.
func PinnedConfig(authorityHash []byte) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		ServerName:         serverName(RoleManager),
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the chain against the pin.
		VerifyConnection: func(state tls.ConnectionState) error {
			leaf, root := state.PeerCertificates[0], state.PeerCertificates[min(1, len(state.PeerCertificates)-1)]
			if hash := sha256.Sum256(root.Raw); !bytes.Equal(hash[:], authorityHash) {
				return &tls.CertificateVerificationError{Err: errors.New("its authority is not the one that the token names")}
			}
			if _, err := leaf.Verify(x509.VerifyOptions{Roots: poolOf(root)}); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return checkRole(leaf, RoleManager)
		},
	}
}

// PeerOf returns the daemon at the other end of a connection, if it has proved to be one.
func PeerOf(state tls.ConnectionState) (Principal, bool) {
	if len(state.VerifiedChains) == 0 {
		return Principal{}, false
	}
	p := principalOf(state.VerifiedChains[0][0])
	return p, p.Role == RoleManager || p.Role == RoleNode
}

func checkRole(certificate *x509.Certificate, want Role) error {
	if p := principalOf(certificate); p.Role != want {
		return &tls.CertificateVerificationError{Err: fmt.Errorf("it belongs to %s, not to a %s", p, want)}
	}
	return nil
}

func principalOf(certificate *x509.Certificate) Principal {
	p := Principal{Name: certificate.Subject.CommonName}
	if units := certificate.Subject.OrganizationalUnit; len(units) == 1 {
		p.Role = Role(units[0])
	}
	return p
}

func serverName(role Role) string { return string(role) + ".bobbin" }

func poolOf(root *x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(root)
	return pool
}

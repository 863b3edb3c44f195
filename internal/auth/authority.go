package auth

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

const (
	// DefaultLifetime is how long a daemon's certificate lasts.
	DefaultLifetime = 90 * 24 * time.Hour

	authorityLifetime = 10 * 365 * 24 * time.Hour
	clockAllowance    = 24 * time.Hour
)

// Authority is a cluster's certificate authority, in PEM. Only managers hold its key.
type Authority struct {
	// Certificate is followed by those of its issuers, if it has any. Bobbin trusts the first alone.
	Certificate string `json:"certificate"`
	Key         string `json:"key,omitempty"`
}

// NewAuthority makes the authority of a new cluster.
func NewAuthority() (Authority, error) {
	key, keyPEM, err := NewPrivateKey()
	if err != nil {
		return Authority{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Bobbin cluster " + rand.Text()[:8]},
		NotBefore:             time.Now().Add(-clockAllowance),
		NotAfter:              time.Now().Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return Authority{Certificate: encodePEM("CERTIFICATE", der), Key: keyPEM}, err
}

// ImportAuthority takes an operator's own authority, and checks that its certificates will work.
func ImportAuthority(certificates, key []byte) (Authority, error) {
	pair, err := tls.X509KeyPair(bytes.TrimPrefix(certificates, byteOrderMark), bytes.TrimPrefix(key, byteOrderMark))
	if err != nil {
		return Authority{}, fmt.Errorf("they must be a certificate and its unencrypted key, in PEM: %w", err)
	}
	if !pair.Leaf.IsCA {
		return Authority{}, fmt.Errorf("the first certificate, %q, is not that of an authority", pair.Leaf.Subject)
	}
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return Authority{}, err
	}
	// Encoding it anew leaves out all else, such as a key in the same file: every profile gets a copy.
	a := Authority{Key: encodePEM("PRIVATE KEY", der)}
	for _, der := range pair.Certificate {
		a.Certificate += encodePEM("CERTIFICATE", der)
	}
	for _, role := range []Role{RoleManager, RoleNode} {
		if _, err := a.NewIdentity(Principal{Role: role, Name: "trial"}, ""); err != nil {
			return Authority{}, err
		}
	}
	return a, nil
}

var byteOrderMark = []byte("\ufeff")

// Issue certifies that a public key belongs to a daemon, and returns the certificate in PEM.
// The host is named in it too, for HTTP clients; Bobbin's own check the role instead.
func (a Authority) Issue(p Principal, host string, public crypto.PublicKey, lifetime time.Duration) (string, error) {
	pair, err := tls.X509KeyPair([]byte(a.Certificate), []byte(a.Key))
	if err != nil {
		return "", fmt.Errorf("reading the certificate authority: %w", err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: p.Name, OrganizationalUnit: []string{string(p.Role)}},
		NotBefore:   time.Now().Add(-clockAllowance),
		NotAfter:    slices.MinFunc([]time.Time{time.Now().Add(lifetime), pair.Leaf.NotAfter}, time.Time.Compare),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    []string{serverName(p.Role)},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else if host != "" {
		template.DNSNames = append(template.DNSNames, host)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, pair.Leaf, public, pair.PrivateKey)
	if err == nil {
		err = verifyIssued(der, pair.Leaf)
	}
	if err != nil {
		return "", fmt.Errorf("the authority cannot certify %s: %w", p, err)
	}
	return encodePEM("CERTIFICATE", der), nil
}

// verifyIssued finds out now, not at a handshake, that an authority has expired or is constrained.
func verifyIssued(der []byte, root *x509.Certificate) error {
	leaf, err := x509.ParseCertificate(der)
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if err == nil {
			_, err = leaf.Verify(x509.VerifyOptions{Roots: poolOf(root), KeyUsages: []x509.ExtKeyUsage{usage}})
		}
	}
	return err
}

// NewIdentity makes a key and certifies it, for a daemon that runs where the authority's key is.
func (a Authority) NewIdentity(p Principal, host string) (*Identity, error) {
	key, keyPEM, err := NewPrivateKey()
	if err != nil {
		return nil, err
	}
	certificate, err := a.Issue(p, host, key.Public(), DefaultLifetime)
	if err != nil {
		return nil, err
	}
	if p.Role != RoleManager {
		a.Key = ""
	}
	return ParseIdentity(a, certificate, keyPEM)
}

// NewPrivateKey returns a key for a certificate, and its PEM. The curve is P-256 because
// browsers do not take Ed25519.
func NewPrivateKey() (crypto.Signer, string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, encodePEM("PRIVATE KEY", der), err
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func parseCertificate(text string) (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("the authority's certificate is not in PEM form")
	}
	return x509.ParseCertificate(block.Bytes)
}

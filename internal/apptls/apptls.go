// Package apptls turns an application's secret into mutual TLS. Its driver, its
// executors and the shuffle services that work for it all derive one key from the
// secret and accept only peers that hold it, so no certificate authority is involved.
package apptls

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
)

// Secret is shared by the processes of one application attempt.
type Secret string

// NewSecret returns a random secret.
func NewSecret() Secret { return Secret(rand.Text()) }

// Identity is the key that a secret stands for.
type Identity struct {
	public      ed25519.PublicKey
	certificate tls.Certificate
}

// NewIdentity derives the identity of a secret.
func NewIdentity(secret Secret) (*Identity, error) {
	if secret == "" {
		return nil, errors.New("the application's secret is missing")
	}
	seed := sha256.Sum256([]byte("bobbin application key\x00" + secret))
	key := ed25519.NewKeyFromSeed(seed[:])
	public := ed25519.PublicKey(key[ed25519.SeedSize:])
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, fmt.Errorf("making the application's certificate: %w", err)
	}
	return &Identity{public, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}}, nil
}

// Name is public. Clients send it as the TLS server name, by which a server that
// works for many applications picks the identity to answer with.
func (id *Identity) Name() string { return "a" + hex.EncodeToString(id.public[:16]) + ".bobbin" }

// Config serves both ends of a connection.
func (id *Identity) Config() *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{id.certificate},
		ServerName:             id.Name(),
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, //nolint:gosec // VerifyConnection pins the key, in place of a chain.
		VerifyConnection:       id.verify,
	}
}

func (id *Identity) verify(state tls.ConnectionState) error {
	if len(state.PeerCertificates) == 0 || !id.public.Equal(state.PeerCertificates[0].PublicKey) {
		return errors.New("the peer does not belong to this application")
	}
	return nil
}

// OpenConfig serves callers that hold no secret, for what is public anyway.
func (id *Identity) OpenConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{id.certificate}}
}

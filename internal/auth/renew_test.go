package auth

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const day = 24 * time.Hour

func TestACertificateOutlivesItsLifetimeAndAnOutage(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		authority, _ := NewAuthority()
		node, start := newIdentity(t, authority, RoleNode, "old"), time.Now()
		server, client := node.ServerConfig(), node.ClientConfig(RoleManager)
		renewals := 0
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go Renewal{Identity: node, Dir: dir, Host: "new", Issue: func(_ context.Context, public crypto.PublicKey) (string, error) {
			if age := time.Since(start); age > 29*day && age < 31*day {
				return "", errors.New("no leader")
			}
			renewals++
			return authority.Issue(node.Principal, "new", public, DefaultLifetime)
		}}.Run(ctx, slog.New(slog.DiscardHandler))
		time.Sleep(100 * day)
		stop()
		synctest.Wait()

		served, _ := server.GetCertificate(nil)
		presented, _ := client.GetClientCertificate(nil)
		saved, err := LoadIdentity(dir)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := served.Leaf.Verify(x509.VerifyOptions{Roots: client.RootCAs, DNSName: "new"}); err != nil || presented != served || !saved.Expiry().Equal(node.Expiry()) {
			t.Errorf("the old settings serve one that ends at %s (%v), and the saved one ends at %s", served.Leaf.NotAfter, err, saved.Expiry())
		}
		if renewals != 4 { // For the new host, then on days 31, 61 and 91.
			t.Errorf("%d renewals", renewals)
		}
	})
}

// certify returns a certificate and its key in one PEM text. With no issuer it signs itself.
func certify(t *testing.T, template x509.Certificate, issuer string) string {
	t.Helper()
	key, keyPEM, _ := NewPrivateKey()
	template.Subject, template.BasicConstraintsValid = pkix.Name{CommonName: rand.Text()}, true
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(day)
	parent := tls.Certificate{Leaf: &template, PrivateKey: key}
	if issuer != "" {
		parent, _ = tls.X509KeyPair([]byte(issuer), []byte(issuer))
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	return encodePEM("CERTIFICATE", der) + keyPEM
}

func TestAnOperatorsOwnAuthority(t *testing.T) {
	ca := x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign}
	root := certify(t, ca, "")
	use := func(text string) (Authority, error) {
		saved := []byte("\ufeff" + strings.ReplaceAll(text+root, "\n", "\r\n"))
		return ImportAuthority(saved, saved)
	}
	ours, errOurs := use(certify(t, ca, root))
	sibling, errSibling := use(certify(t, ca, root))
	if err := errors.Join(errOurs, errSibling); err != nil || strings.Contains(ours.Certificate, "KEY") {
		t.Fatal(err, ours.Certificate)
	}
	manager := newIdentity(t, ours, RoleManager, "m1")
	byProfile, _ := ClientConfig(ours.Certificate, RoleManager)
	rootCertificate, _ := parseCertificate(root)
	for _, client := range []*tls.Config{byProfile, PinnedConfig(manager.AuthorityHash()), {RootCAs: poolOf(rootCertificate), ServerName: "m1"}} {
		if err := handshake(t, client, manager.ServerConfig()); err != nil {
			t.Error(err)
		}
	}
	if handshake(t, byProfile, newIdentity(t, sibling, RoleManager, "m1").ServerConfig()) == nil {
		t.Error("another authority under the same root is trusted")
	}
	if manager.Expiry().After(manager.AuthorityExpiry()) {
		t.Error("a certificate outlasts its authority")
	}
	for want, template := range map[string]x509.Certificate{
		"not that of an authority": {},
		"manager.bobbin":           {IsCA: true, KeyUsage: x509.KeyUsageCertSign, PermittedDNSDomains: []string{"example.com"}},
	} {
		if _, err := use(certify(t, template, root)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

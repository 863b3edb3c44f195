package auth

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestATokenIsGoodOnlyAsSigned(t *testing.T) {
	key := NewKey()
	signed := sign(key, &Claims{Role: "user", Name: "alice"})
	var claims Claims
	if err := verify(key.Public(), signed, &claims); err != nil || claims.GetName() != "alice" {
		t.Fatal(err)
	}
	for i := range signed {
		changed := slices.Clone(signed)
		changed[i] ^= 1
		if verify(key.Public(), changed, &claims) == nil || verify(key.Public(), signed[:i], &claims) == nil {
			t.Fatalf("a token changed or cut at byte %d passed", i)
		}
	}
	if verify(NewKey().Public(), signed, &claims) == nil || verify(nil, signed, &claims) == nil {
		t.Error("it passed under another key")
	}
	if verify(key.Public(), signed, &wrapperspb.StringValue{}) == nil {
		t.Error("it passed as another type")
	}
}

func TestATokenExpires(t *testing.T) {
	key := NewKey()
	token := (&Claims{ExpiresUnix: 1000}).Token(key)
	_, before := VerifyToken(key.Public(), token, time.Unix(999, 0))
	_, after := VerifyToken(key.Public(), token, time.Unix(1001, 0))
	if before != nil || after == nil {
		t.Fatal(before, after)
	}
}

func newIdentity(t *testing.T, authority Authority, role Role, host string) *Identity {
	t.Helper()
	identity, err := authority.NewIdentity(Principal{Role: role, Name: "daemon"}, host)
	dir := t.TempDir()
	if err == nil {
		err = identity.Save(dir)
	}
	if err == nil {
		identity, err = LoadIdentity(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	return identity
}

func handshake(t *testing.T, client, server *tls.Config) error {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Read(make([]byte, 1)) // Runs the handshake.
			conn.Close()
		}
	}()
	conn, err := tls.DialWithDialer(new(net.Dialer), "tcp", listener.Addr().String(), client)
	if err == nil {
		conn.Close()
	}
	return err
}

func TestClientsTalkOnlyToTheirOwnClustersManagers(t *testing.T) {
	ours, errOurs := NewAuthority()
	theirs, errTheirs := NewAuthority()
	byAuthority, err := ClientConfig(ours.Certificate, RoleManager)
	if err := errors.Join(errOurs, errTheirs, err); err != nil {
		t.Fatal(err)
	}
	manager, node := newIdentity(t, ours, RoleManager, "::1"), newIdentity(t, ours, RoleNode, "manager.bobbin")
	if node.Authority.Key != "" {
		t.Error("a node holds the authority's key")
	}
	borrower := newIdentity(t, theirs, RoleManager, "")
	borrower.held.Load().pair.Certificate[1] = manager.root.Raw
	for name, server := range map[string]*tls.Config{
		"ours":                                manager.ServerConfig(),
		"a node named like a manager":         node.ServerConfig(),
		"another cluster's":                   newIdentity(t, theirs, RoleManager, "").ServerConfig(),
		"another's, that shows our authority": borrower.ServerConfig(),
	} {
		for _, client := range []*tls.Config{byAuthority, PinnedConfig(manager.AuthorityHash()), node.ClientConfig(RoleManager)} {
			if err := handshake(t, client, server); (err == nil) != (name == "ours") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

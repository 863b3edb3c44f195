package httpd

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/auth"
)

// public makes a loopback listener pass for one that other machines can reach.
type public struct{ net.Listener }

func (public) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

func TestOffLoopbackHTTPIsOverTLS(t *testing.T) {
	authority, errAuthority := auth.NewAuthority()
	identity, errIdentity := authority.NewIdentity(auth.Principal{Role: auth.RoleManager, Name: "m"}, "127.0.0.1")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(errAuthority, errIdentity, err); err != nil {
		t.Fatal(err)
	}
	router := NewRouter(NewRegistry(), func() error { return errors.New("no leader") })
	server := Serve(public{listener}, router, identity.ServerConfig(), slog.New(slog.DiscardHandler))
	defer server.Close()

	// As Prometheus would: by the authority and the host's name.
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: identity.ClientConfig(auth.RoleManager).RootCAs}}}
	for url, want := range map[string]string{
		"https://@/healthz": "200 OK ok",
		"https://@/readyz":  "503 Service Unavailable no leader",
		"https://@/metrics": "200 OK # HELP",
		"http://@/metrics":  "400 Bad Request",
	} {
		response, err := client.Get(strings.Replace(url, "@", listener.Addr().String(), 1))
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if got := response.Status + " " + string(body); !strings.HasPrefix(got, want) {
			t.Errorf("%s: %.60s", url, got)
		}
	}
}

package proxy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
)

func ExampleNew() {
	handler := New(Config{Pool: new(gateway.Pool), Credential: gateway.FromHeader})
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/proxy/application_1_0001/", nil))
	fmt.Println(answer.Code)
	// Output: 401
}

// This only judges addresses. It dials none.
func TestOnlyRoutableTargetsAreAllowed(t *testing.T) {
	for address, want := range map[string]bool{
		"192.0.2.7:4040": true, "[2001:db8::7]:4040": true,
		"127.0.0.1:80": false, "[::1]:80": false, "[::ffff:127.0.0.1]:80": false, "169.254.0.7:80": false, "0.0.0.0:80": false,
	} {
		if got := checkTarget(address, false) == nil; got != want {
			t.Errorf("%s allowed: %v", address, got)
		}
	}
	if checkTarget("127.0.0.1:80", true) != nil {
		t.Error("a cluster on one machine cannot show its pages")
	}
}

func TestRedirectsStayUnderTheApplicationsPath(t *testing.T) {
	home, _ := url.Parse("http://driver.example:4040/")
	for location, want := range map[string]string{
		"/jobs/?id=1":                        "/proxy/a/jobs/?id=1",
		"http://driver.example:4040/jobs/":   "/proxy/a/jobs/",
		"http://manager.example/proxy/a/sql": "/proxy/a/sql",
		"/proxy/a/../b/":                     "/proxy/a/proxy/b/",
		"/proxy/a/%2e%2e/b/":                 "",
		"http://manager.example/proxy/b/":    "",
	} {
		answer := &http.Response{Request: &http.Request{URL: home}, Header: http.Header{"Location": {location}, "Set-Cookie": {"a=b"}}}
		err := tame(answer, home, "/proxy/a")
		if got := answer.Header.Get("Location"); got != want || (err != nil) != (want == "") || answer.Header["Set-Cookie"] != nil {
			t.Errorf("%s became %q, %v; want %q", location, got, err, want)
		}
	}
}

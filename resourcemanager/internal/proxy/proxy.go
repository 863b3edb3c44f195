// Package proxy shows an application's own web pages, such as Spark's, to those who may
// read the application.
//
// Those pages are a user's code running in another user's browser. So they are served on a
// port of their own, an origin that holds no credential, and a content security policy
// confines each application to its own path.
package proxy

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/gorilla/mux"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
)

const prefix = "/proxy/"

// Config is what the proxy needs from its daemon.
type Config struct {
	Pool       *gateway.Pool
	Credential gateway.Credential
	// Port is the proxy's own, and MainPort that of the UI.
	Port, MainPort int
	// Loopback says that the whole cluster is on this machine, so that pages may be too.
	Loopback bool
}

// Mount makes the main port send callers on to the proxy's. Spark's UI uses the longer form.
func Mount(router *mux.Router, config Config) {
	router.PathPrefix(prefix).Handler(config.Pool.Serve(config.Credential, func(c *gateway.Call) error {
		path := strings.Replace(c.URL.RequestURI(), prefix+"redirect/", prefix, 1)
		http.Redirect(c.Writer, c.Request, originAt(c.Request, config.Port)+path, http.StatusTemporaryRedirect)
		return nil
	}))
}

func originAt(r *http.Request, port int) string {
	at := url.URL{Scheme: "http", Host: net.JoinHostPort((&url.URL{Host: r.Host}).Hostname(), fmt.Sprint(port))}
	if r.TLS != nil {
		at.Scheme = "https"
	}
	return at.String()
}

// New returns the handler of the proxy's port.
func New(config Config) http.Handler {
	dialer := &net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		return checkTarget(address, config.Loopback)
	}}
	p := &proxy{config, &http.Transport{DialContext: dialer.DialContext, ResponseHeaderTimeout: time.Minute, DisableKeepAlives: true}}
	router := mux.NewRouter().UseEncodedPath()
	router.PathPrefix(prefix + "{id:application_[0-9]+_[0-9]+}").Handler(config.Pool.Serve(config.Credential, p.serve))
	return http.NewCrossOriginProtection().Handler(router)
}

// checkTarget keeps a master from aiming the manager at what only the manager can reach.
func checkTarget(address string, loopback bool) error {
	target, err := netip.ParseAddrPort(address)
	if ip := target.Addr().Unmap(); err != nil || !ip.IsGlobalUnicast() && (!loopback || !ip.IsLoopback()) {
		return errors.New("an application's pages must be on a routable address")
	}
	return nil
}

type proxy struct {
	Config
	transport http.RoundTripper
}

func (p *proxy) serve(c *gateway.Call) error {
	app, err := c.Cluster.Status(c.Context(), c.Var("id"))
	if err != nil {
		return err
	}
	base := prefix + app.Id
	rest, _ := strings.CutPrefix(c.URL.EscapedPath(), base)
	if app.State.Ended() || app.TrackingUrl == "" {
		http.Redirect(c.Writer, c.Request, originAt(c.Request, p.MainPort)+"/ui/#/applications/"+app.Id, http.StatusFound)
		return nil
	}
	if !strings.HasPrefix(rest, "/") {
		http.Redirect(c.Writer, c.Request, base+"/", http.StatusFound)
		return nil
	}
	home, err := url.Parse(app.TrackingUrl)
	if err != nil || home.Scheme != "http" && home.Scheme != "https" {
		return status.Errorf(codes.FailedPrecondition, "the application's pages are at %q, which is no web address", app.TrackingUrl)
	}
	target, err := url.Parse(strings.TrimSuffix(home.Scheme+"://"+home.Host+home.EscapedPath(), "/") + rest)
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	target.RawQuery = c.URL.RawQuery
	confine(c.Writer.Header(), originAt(c.Request, p.Port)+base+"/")
	forward := httputil.ReverseProxy{
		Transport: p.transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host = target, ""
			r.Out.Header = only(r.Out.Header, "Accept", "Accept-Encoding", "Accept-Language", "Content-Type", "If-Modified-Since", "Range", "User-Agent")
		},
		ModifyResponse: func(answer *http.Response) error { return tame(answer, home, base) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			gateway.Refuse(w, status.Errorf(codes.Unavailable, "the application's pages at %s: %v", home.Host, err))
		},
	}
	forward.ServeHTTP(c.Writer, c.Request)
	return nil
}

// confine lets a page load, fetch and post under its own path and nowhere else. Frames,
// workers and new windows would each be a way round that.
func confine(header http.Header, own string) {
	header.Set("Content-Security-Policy", "sandbox allow-scripts allow-same-origin allow-forms allow-modals allow-downloads; "+
		"default-src "+own+" 'unsafe-inline' 'unsafe-eval' data:; form-action "+own+
		"; frame-src 'none'; worker-src 'none'; object-src 'none'; base-uri 'none'; frame-ancestors 'none'")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Del("X-Content-Type-Options") // Applications are not always exact about their scripts' types.
}

// tame drops the headers by which an answer could reach beyond its page, and keeps a redirect
// under the application's path: a policy's paths are not checked after one.
func tame(answer *http.Response, home *url.URL, base string) error {
	location, err := answer.Location()
	answer.Header = only(answer.Header, "Content-Disposition", "Content-Encoding", "Content-Length", "Content-Range", "Content-Type", "Last-Modified")
	if err != nil {
		return nil //nolint:nilerr // Most answers have no location.
	}
	inner := location.ResolveReference(location).EscapedPath()
	if cut, ok := strings.CutPrefix(inner, base); ok {
		inner = cut
	} else if location.Host == home.Host {
		inner = strings.TrimPrefix(inner, strings.TrimSuffix(home.EscapedPath(), "/"))
	} else {
		return fmt.Errorf("it redirects to %s, outside its own pages", location.Redacted())
	}
	// A browser would take an escaped dot as a dot.
	if strings.Contains(strings.ToLower(inner), "%2e") {
		return errors.New("it redirects to a path with an escaped dot")
	}
	answer.Header.Set("Location", strings.TrimSuffix(base+"/"+strings.TrimPrefix(inner, "/")+"?"+location.RawQuery, "?"))
	return nil
}

func only(header http.Header, names ...string) http.Header {
	kept := http.Header{}
	for _, name := range names {
		if values := header[name]; values != nil {
			kept[name] = values
		}
	}
	return kept
}

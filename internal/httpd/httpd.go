// Package httpd is the HTTP side of a daemon: metrics, health checks and a router for more.
package httpd

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// NewRegistry returns a daemon's own registry, with the process's metrics in it.
func NewRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// NewRouter serves /metrics, /healthz and /readyz, which need no credential. The error of
// ready says why the daemon is not ready, and is shown to anyone.
func NewRouter(registry *prometheus.Registry, ready func() error) *mux.Router {
	router := mux.NewRouter().UseEncodedPath()
	open := router.Methods(http.MethodGet, http.MethodHead).Subrouter()
	open.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})).
		MatcherFunc(func(r *http.Request, _ *mux.RouteMatch) bool { return !r.URL.Query().Has(TargetParameter) })
	open.Handle("/healthz", check(func() error { return nil }))
	open.Handle("/readyz", check(ready))
	return router
}

// TargetParameter names, in a request for /metrics, something that the daemon answers for.
const TargetParameter = "target"

// ServeTargets adds /metrics?target=NAME, in the manner of Prometheus's multi-target exporters.
func ServeTargets(router *mux.Router, metricsOf func(name string) prometheus.Gatherer) {
	router.HandleFunc("/metrics", func(w http.ResponseWriter, r *http.Request) {
		promhttp.HandlerFor(metricsOf(r.URL.Query().Get(TargetParameter)), promhttp.HandlerOpts{}).ServeHTTP(w, r)
	}).Methods(http.MethodGet, http.MethodHead)
}

func check(passes func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := passes(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// Server is a running HTTP server.
type Server struct {
	// Scheme is http on loopback and https elsewhere.
	Scheme string
	// Address is where the server listens.
	Address *net.TCPAddr
	server  *http.Server
}

// Serve answers on a TCP listener until Close. Off loopback it speaks TLS.
func Serve(listener net.Listener, handler http.Handler, config *tls.Config, log *slog.Logger) *Server {
	address, _ := listener.Addr().(*net.TCPAddr)
	s := &Server{Scheme: "http", Address: address, server: &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}}
	if !address.IP.IsLoopback() {
		config = config.Clone()
		config.ClientAuth = tls.NoClientCert // A browser would ask its user for one.
		s.Scheme, listener = "https", tls.NewListener(listener, config)
	}
	go func() {
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server stopped", "error", err)
		}
	}()
	return s
}

// Close stops the server and drops its connections.
func (s *Server) Close() error { return s.server.Close() }

// URL is where others find the server that listens at an address, on a machine that they know
// as host. The host is what its certificate names.
func URL(listening net.Addr, host string) string {
	if address, _ := listening.(*net.TCPAddr); !address.IP.IsLoopback() {
		return "https://" + net.JoinHostPort(host, strconv.Itoa(address.Port))
	}
	return "http://" + listening.String()
}

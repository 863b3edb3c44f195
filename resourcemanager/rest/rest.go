// Package rest is Bobbin's REST API: YARN's /ws/v1/cluster, and more where Bobbin has more.
// Any manager serves it, by calling the leader as the sender. docs/openapi.yaml describes it.
package rest

import (
	"net/http"
	"time"

	"github.com/gorilla/mux"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
)

// Root is the path under which the API is served.
const Root = "/ws/v1/cluster"

// Config is what the API needs from its daemon.
type Config struct {
	Pool       *gateway.Pool
	Credential gateway.Credential
	// Manager names this manager.
	Manager string
	History *History
}

type server struct {
	Config
	started time.Time
}

// Mount adds the API's routes.
func Mount(router *mux.Router, config Config) {
	s := &server{config, time.Now()}
	for _, route := range []struct {
		method, path string
		handle       gateway.Handler
	}{
		{http.MethodGet, "", s.info},
		{http.MethodGet, "/info", s.info},
		{http.MethodGet, "/metrics", metrics},
		{http.MethodGet, "/history", s.history},
		{http.MethodGet, "/managers", managers},
		{http.MethodGet, "/targets", targets},
		{http.MethodGet, "/scheduler", scheduler},
		{http.MethodGet, "/queues", queues},
		{http.MethodGet, "/appstatistics", statistics},
		{http.MethodGet, "/apps", listApplications},
		{http.MethodPost, "/apps", submit},
		{http.MethodPost, "/apps/new-application", reserve},
		{http.MethodGet, "/apps/{id}", getApplication},
		{http.MethodGet, "/apps/{id}/appattempts", attempts},
		{http.MethodGet, "/apps/{id}/state", getState},
		{http.MethodPut, "/apps/{id}/state", putState},
		{http.MethodGet, "/apps/{id}/queue", getQueue},
		{http.MethodPut, "/apps/{id}/queue", putQueue},
		{http.MethodGet, "/apps/{id}/priority", getPriority},
		{http.MethodPut, "/apps/{id}/priority", putPriority},
		{http.MethodGet, "/apps/{id}/containers", containers},
		{http.MethodGet, "/apps/{id}/why", why},
		{http.MethodGet, "/apps/{id}/events", events},
		{http.MethodGet, "/apps/{id}/logs", logs},
		{http.MethodGet, "/nodes", listNodes},
		{http.MethodGet, "/nodes/{id}", getNode},
		{http.MethodPut, "/nodes/{id}/state", putNodeState},
	} {
		handler := config.Pool.Serve(config.Credential, route.handle)
		// YARN takes either form.
		router.Handle(Root+route.path, handler).Methods(route.method)
		router.Handle(Root+route.path+"/", handler).Methods(route.method)
	}
	// Clients find the active manager by the address of YARN's front page.
	router.Handle("/cluster", config.Pool.Serve(config.Credential, s.info)).Methods(http.MethodGet)
}

// wrap puts a body under one key, as YARN does with most.
func wrap[T any](key string, body T) map[string]T { return map[string]T{key: body} }

// wrapList puts a list under two keys. With no items the inner one is left out.
func wrapList[T any](outer, inner string, items []T) map[string]map[string][]T {
	if len(items) == 0 {
		return wrap(outer, map[string][]T{})
	}
	return wrap(outer, wrap(inner, items))
}

// origin is the scheme and address by which the caller reached this manager.
func origin(r *http.Request) string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

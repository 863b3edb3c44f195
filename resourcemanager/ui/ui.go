// Package ui is the web UI: static pages, embedded in the binary, that call the REST API.
package ui

import (
	"embed"
	"io/fs"
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
)

// ticketPath is where the holder of a token posts for the path of a sign-in link.
const ticketPath = "/ui/tickets"

//go:embed assets
var embedded embed.FS

// Mount adds the UI's routes.
func Mount(router *mux.Router, pool *gateway.Pool, sessions *Sessions) {
	assets, _ := fs.Sub(embedded, "assets") // The name is valid.
	files := http.StripPrefix("/ui/", http.FileServerFS(assets))

	// A session cannot make tickets, or it could outlive its own end.
	router.Handle(ticketPath, pool.Serve(gateway.FromHeader, func(c *gateway.Call) error {
		if _, err := c.Cluster.Queues(c.Context()); err != nil {
			return err
		}
		return c.Reply(http.StatusOK, map[string]string{"path": "/ui/sign-in?ticket=" + sessions.issue(ticket, c.Token, ticketLife)})
	})).Methods(http.MethodPost)

	router.Handle("/ui/sign-in", pool.Serve(sessions.forSignIn, func(c *gateway.Call) error {
		http.SetCookie(c.Writer, &http.Cookie{ //nolint:gosec // It is secure wherever there is TLS, which is off loopback.
			Name: sessions.cookieName(), Value: sessions.issue(cookie, c.Token, sessionLife), Path: "/",
			MaxAge: int(sessionLife.Seconds()), HttpOnly: true, Secure: c.TLS != nil, SameSite: http.SameSiteLaxMode,
		})
		// A fragment is sent to no server.
		http.Redirect(c.Writer, c.Request, "/ui/#key="+sessions.issue(key, c.Token, sessionLife), http.StatusSeeOther)
		return nil
	})).Methods(http.MethodGet)

	router.Handle("/ui/sign-out", pool.Serve(sessions.ForAPI, func(c *gateway.Call) error {
		secret, _ := gateway.FromHeader(c.Request)
		sessions.end(secret, sessions.cookieOf(c.Request))
		return c.Reply(http.StatusOK, struct{}{})
	})).Methods(http.MethodPost)

	router.PathPrefix("/ui/").Handler(signedIn(sessions, pool.Serve(sessions.ForPages, func(c *gateway.Call) error {
		c.Writer.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		c.Writer.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		c.Writer.Header().Set("Referrer-Policy", "no-referrer")
		files.ServeHTTP(c.Writer, c.Request)
		return nil
	}))).Methods(http.MethodGet, http.MethodHead)

	router.Handle("/", signedIn(sessions, pool.Serve(sessions.ForPages, func(c *gateway.Call) error {
		http.Redirect(c.Writer, c.Request, "/ui/", http.StatusFound)
		return nil
	}))).Methods(http.MethodGet)
}

// signedIn tells a person with no session what to do, in words rather than in JSON.
func signedIn(sessions *Sessions, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := sessions.ForPages(r); err != nil {
			http.Error(w, "Bobbin: you are not signed in. Run \"bobbin ui\", and open the link that it prints.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

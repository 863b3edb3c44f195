package ui

import (
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
)

const (
	ticketLife  = 10 * time.Minute
	sessionLife = 12 * time.Hour
	// secretsPerToken bounds one user's links and sessions. The oldest makes room.
	secretsPerToken = 64
)

// A browser never holds a user's token, only secrets that stand for it on one manager.
type kind int

const (
	// A ticket is in a sign-in link, and is good once.
	ticket kind = iota
	// A cookie opens pages and nothing else, since a browser sends it to every port of the host.
	cookie
	// A key opens the API. The UI keeps it in its origin's storage, and sends it as a header.
	key
)

type grant struct {
	kind    kind
	token   string
	expires time.Time
}

// Sessions holds who is signed in to one manager. The leader checks the token behind a
// session at every call, so a revoked user is signed out. The zero value is ready.
type Sessions struct {
	// Name tells this manager's cookie from those of others on its host.
	Name string

	mu     sync.Mutex
	grants map[string]grant
}

func (s *Sessions) issue(k kind, token string, life time.Duration) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.grants == nil {
		s.grants = map[string]grant{}
	}
	maps.DeleteFunc(s.grants, func(_ string, g grant) bool { return time.Now().After(g.expires) })
	held, oldest := 0, ""
	for secret, g := range s.grants {
		if g.token == token {
			if held++; oldest == "" || g.expires.Before(s.grants[oldest].expires) {
				oldest = secret
			}
		}
	}
	if held >= secretsPerToken {
		delete(s.grants, oldest)
	}
	secret := rand.Text()
	s.grants[secret] = grant{k, token, time.Now().Add(life)}
	return secret
}

func (s *Sessions) redeem(k kind, secret string) (token string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g, ok := s.grants[secret]
	if !ok || g.kind != k || time.Now().After(g.expires) {
		return "", false
	}
	if k == ticket {
		delete(s.grants, secret)
	}
	return g.token, true
}

func (s *Sessions) end(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		delete(s.grants, secret)
	}
}

func (s *Sessions) cookieName() string { return "bobbin-" + s.Name }

func (s *Sessions) cookieOf(r *http.Request) string {
	if c, err := r.Cookie(s.cookieName()); err == nil {
		return c.Value
	}
	return ""
}

// ForAPI is the credential of API calls: a token or a session's key, and never a cookie.
func (s *Sessions) ForAPI(r *http.Request) (string, error) {
	secret, err := gateway.FromHeader(r)
	if token, ok := s.redeem(key, secret); ok {
		return token, nil
	}
	return secret, err
}

// ForPages is the credential of pages, which a cookie opens too.
func (s *Sessions) ForPages(r *http.Request) (string, error) {
	if token, ok := s.redeem(cookie, s.cookieOf(r)); ok {
		return token, nil
	}
	return s.ForAPI(r)
}

func (s *Sessions) forSignIn(r *http.Request) (string, error) {
	if token, ok := s.redeem(ticket, r.URL.Query().Get("ticket")); ok {
		return token, nil
	}
	return "", errors.New(`this sign-in link has been used or has expired: run "bobbin ui" for another`)
}

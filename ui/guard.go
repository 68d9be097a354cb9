package ui

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	ticketLife = 2 * time.Minute
	maxTickets = 32
)

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; worker-src 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	// Under no-referrer, some browsers give the page's own requests the Origin "null".
	"Referrer-Policy":        "same-origin",
	"X-Content-Type-Options": "nosniff",
	"Cache-Control":          "no-store",
}

// A guard decides who is answered. The token travels in a header: a cookie would
// be sent to every port of 127.0.0.1.
type guard struct {
	address, token string
	// proof is sent to whoever has the token, and the page never sends it back. It lets a tab tell this
	// viewer from another program that takes the port after the helper has ended.
	proof string

	mu      sync.Mutex
	tickets []ticket
}

type ticket struct {
	secret  string
	expires time.Time
}

func newGuard(address string) *guard {
	return &guard{address: address, token: rand.Text(), proof: rand.Text()}
}

// admits checks the request's Host, against DNS rebinding, and its Origin, against other pages. If it
// returns false, it has already answered the request.
func (g *guard) admits(w http.ResponseWriter, r *http.Request) bool {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	foreign := func(origin string) bool { return origin != "http://"+g.address }
	if r.Host != g.address || slices.ContainsFunc(r.Header.Values("Origin"), foreign) {
		fail(w, http.StatusForbidden, "the log viewer answers only its own page", "open the address that `fend ui` prints")
		return false
	}
	return true
}

func hasBearer(r *http.Request, secret string) bool {
	given, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return ok && subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

func refuse(w http.ResponseWriter) {
	fail(w, http.StatusUnauthorized, "the request has no valid token", "open the address that `fend ui` prints")
}

func (g *guard) withToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !hasBearer(r, g.token) {
			refuse(w)
			return
		}
		w.Header().Set("Fend-Proof", g.proof)
		next(w, r)
	}
}

func (g *guard) issueTicket() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	// By the wall clock, which goes on while the machine sleeps.
	t := ticket{rand.Text(), time.Now().Round(0).Add(ticketLife)}
	g.tickets = append(g.tickets[max(0, len(g.tickets)+1-maxTickets):], t)
	return t.secret
}

// redeem gives the token for a ticket, once.
func (g *guard) redeem(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	i := slices.IndexFunc(g.tickets, func(t ticket) bool { return hasBearer(r, t.secret) && time.Now().Before(t.expires) })
	if i >= 0 {
		g.tickets = slices.Delete(g.tickets, i, i+1)
	}
	g.mu.Unlock()
	if i < 0 {
		refuse(w)
		return
	}
	writeSecret(w, g.token)
}

func writeSecret(w http.ResponseWriter, secret string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprint(w, secret)
}

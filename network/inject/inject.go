// Package inject is an HTTP proxy inside one of a guest's connections. It terminates the
// guest's TLS, relays requests to the real server, replaces secrets' placeholders with their
// real values on the way out, and masks those values in responses.
//
// Make one [Injector] for each sandbox, have the guest trust [Injector.CA], and hand each
// connection to [Injector.Serve].
//
// A request passes through serve.go (TLS with the guest), relay.go (the HTTP handler), the
// target's [Middleware], forward.go and substitute.go (placeholders), and server.go (TLS
// with the server). For responses, masks.go remembers which values each host was sent,
// match.go finds them however they are escaped, and masker.go, body.go and websocket.go
// replace them.
package inject

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/netpolicy"
)

var (
	// ErrMisdirected means that the TLS server name or a request's host is not the target.
	ErrMisdirected = errors.New("the request names another host than its connection")
	// ErrNotHTTP means that the client speaks neither HTTP/1 nor HTTP/2.
	ErrNotHTTP = errors.New("the client does not speak HTTP")
	// ErrHandshake means that the client aborted the TLS handshake, usually because it does
	// not trust the CA.
	ErrHandshake = errors.New("the client's TLS handshake failed")
	// ErrHungUp means that the client closed the connection after it got the certificate,
	// without a TLS alert. Node and bun reject a certificate that way, but a process that has
	// just exited looks the same.
	ErrHungUp = errors.New("the client hung up on seeing the certificate")
	// ErrUnreadable means that a response was withheld because it cannot be searched for values.
	ErrUnreadable = errors.New("the answer is in an encoding that fend cannot check for secrets")
)

// A CertificateError says that the real server could not be verified. It was sent no request.
type CertificateError struct {
	Host string
	Err  error
}

func (e *CertificateError) Error() string {
	return fmt.Sprintf("the certificate of %s is not trusted, so nothing was sent: %v", e.Host, e.Err)
}

func (e *CertificateError) Unwrap() error { return e.Err }

// A Target is the server that a connection was permitted to reach.
type Target struct {
	// Host is a name or an address, in any spelling.
	Host string
	Port uint16
	// Plain selects HTTP without TLS, on both sides. A secret is never sent over it.
	Plain bool

	// Dial connects to the server. It is first called when a request must be
	// forwarded, and then for each further connection, perhaps concurrently.
	Dial func(context.Context) (net.Conn, error)
	// Roots verify the server. Nil means the system's.
	Roots *x509.CertPool

	// Resolve is nil if no secret is bound to the host. Placeholders are then forwarded
	// unchanged. Responses are too, unless the host has been sent a value before.
	Resolve Resolver
	// Middleware may be nil.
	Middleware Middleware
	// Failed, unless nil, is told why a request got no complete response from the server: a
	// [*CertificateError], [ErrMisdirected], [ErrUnreadable], or an error of Dial or of the
	// connection. It is not told what Resolve or Middleware refused. It may be called
	// concurrently. No error holds a value.
	Failed func(error)
}

// A Middleware stands between the guest and next, which replaces placeholders,
// asks the server and masks the answer. It gets only requests for the target,
// whose URL has the canonical scheme and host, and whose URL.RequestURI is as the
// guest wrote it. It may change their headers.
type Middleware func(next http.RoundTripper) http.RoundTripper

// An Injector holds one sandbox's CA, and remembers which values its servers may
// echo. It lives in memory alone, is safe for concurrent use, and needs no closing.
type Injector struct {
	authority *authority
	masks     masks
}

// New returns an injector with a new CA. It also puts a filter on the standard
// log, for one message of net/http that could quote a value.
func New() (*Injector, error) {
	filterStandardLog()
	a, err := newAuthority()
	if err != nil {
		return nil, fmt.Errorf("make the sandbox's CA: %w", err)
	}
	return &Injector{authority: a}, nil
}

// CA returns the certificate that the guest must trust, as PEM.
func (in *Injector) CA() []byte { return in.authority.pem() }

// canonical returns t with its host in the spelling that the policy uses.
func (t Target) canonical() (Target, error) {
	call, err := netpolicy.NewCall(t.Host, t.Port)
	t.Host = call.Target()
	if t.Plain {
		t.Resolve = nil
	}
	return t, err
}

func (t Target) scheme() string {
	if t.Plain {
		return "http"
	}
	return "https"
}

// authority returns the canonical Host header for the server. The guest's own spelling is
// not used, because a CDN might route a different spelling to a different site.
func (t Target) authority() string {
	usual := ":443"
	if t.Plain {
		usual = ":80"
	}
	return strings.TrimSuffix(net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))), usual)
}

// matchesHost reports whether HOST[:PORT] is the target.
func (t Target) matchesHost(authority string) bool {
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host = authority
	} else if port != strconv.Itoa(int(t.Port)) {
		return false
	}
	call, err := netpolicy.NewCall(host, t.Port)
	// The guest may write the host's loopback as 127.0.0.1 or [::1] as well as localhost.
	return err == nil && (call.Target() == t.Host || (t.Host == netpolicy.Localhost && call.Addr.IsLoopback()))
}

func (t Target) fail(err error) {
	if t.Failed != nil {
		t.Failed(err)
	}
}

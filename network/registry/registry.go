// Package registry guards a sandbox's requests to the user's package registries. Reads pass,
// and anything else needs the user's consent. The user's token is added on the host, and
// tarballs come from one cache that all projects share.
//
// Start at [Guard.Wrap], a middleware for package inject. classify.go and path.go tell what
// a request asks for, vet.go has each archive audited, redirect.go follows a registry's
// redirects, and cache*.go is the tarball [Cache].
package registry

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/netpolicy"
)

// A Registry is a URL below which packages are served. Make one with [Parse].
type Registry struct {
	// Python is set for a Python package index, and false for an npm registry.
	Python bool
	// Unapproved is set if only the project or the command names the registry, and the user
	// has not. Its requests are guarded, but it gets no network access and no token for being
	// a registry.
	Unapproved bool
	// Immutable is set if it never publishes a version again, as npm's default does not.
	Immutable bool
	// TokenOnly is set for a URL that has a token, and that no package manager is told to install from.
	TokenOnly bool

	origin origin
	// path is spelled as the user did, without a final slash. prefix is its segments.
	path   string
	prefix []string
	scopes []string
}

// An origin is a scheme, a canonical host and a port.
type origin struct {
	plain bool
	host  string
	port  uint16
}

// Parse returns the registry at an http or https URL. With scopes, such as
// "@acme", its token is for their packages alone. With none, it is for all.
func Parse(rawURL string, scopes ...string) (Registry, error) {
	// The URL is not quoted, as it may hold a password.
	bad := func(problem string) (Registry, error) {
		return Registry{}, hint.Wrap(errors.New("the registry's URL "+problem), "write it like https://registry.example.test/path/")
	}
	u, err := url.Parse(rawURL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") {
		return bad("is not an http or https URL")
	}
	o, ok := originOf(u)
	if !ok {
		return bad("has no valid host and port")
	}
	path := strings.TrimRight(u.EscapedPath(), "/")
	prefix, ok := strictSegments(path + "/")
	if !ok || u.RawQuery != "" {
		return bad("has a query, or an unusual path")
	}
	r := Registry{origin: o, path: path, prefix: prefix}
	for _, scope := range scopes {
		if len(scope) < 2 || scope[0] != '@' || strings.Contains(scope, "/") {
			return Registry{}, hint.Wrap(fmt.Errorf("%.100q is not a scope", scope), "write it like @acme")
		}
		r.scopes = append(r.scopes, strings.ToLower(scope))
	}
	return r, nil
}

// URL returns the registry's URL with a canonical host and a final slash, and without credentials.
func (r Registry) URL() string { return r.origin.String() + r.path + "/" }

// At reports whether the registry is on a host and port, and if so whether it is plain HTTP.
func (r Registry) At(host string, port uint16) (found, plain bool) {
	call, err := netpolicy.NewCall(host, port)
	found = err == nil && call.Target() == r.origin.host && port == r.origin.port
	return found, found && r.origin.plain
}

// serves reports whether the registry's token is for a package.
func (r Registry) serves(name string) bool {
	scope, _, _ := strings.Cut(name, "/")
	return len(r.scopes) == 0 || slices.Contains(r.scopes, strings.ToLower(scope))
}

func originOf(u *url.URL) (origin, bool) {
	o := origin{plain: u.Scheme == "http"}
	o.port = o.usualPort()
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return o, false
		}
		o.port = uint16(port)
	}
	call, err := netpolicy.NewCall(u.Hostname(), o.port)
	o.host = call.Target()
	return o, err == nil
}

func (o origin) usualPort() uint16 {
	if o.plain {
		return 80
	}
	return 443
}

func (o origin) String() string {
	scheme := "https://"
	if o.plain {
		scheme = "http://"
	}
	return scheme + strings.TrimSuffix(net.JoinHostPort(o.host, strconv.Itoa(int(o.port))), ":"+strconv.Itoa(int(o.usualPort())))
}

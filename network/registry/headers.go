package registry

import (
	"net/http"
	"slices"
	"strings"

	"github.com/fend-dev/fend/network/inject"
)

// Only these headers are forwarded. A deny list would not do, since registries accept
// credentials in headers of many names.
var (
	allowedHeaders = []string{
		"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Content-Encoding", "Content-Type", "Expect",
		"Git-Protocol", "If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since",
		"Npm-Auth-Type", "Npm-Command", "Npm-In-Ci", "Npm-Scope", "Npm-Session",
		"Pacote-Integrity", "Pacote-Pkg-Id", "Pacote-Req-Type", "Pacote-Version", "Pragma", "Range", "User-Agent",
	}
	confirmedHeaders = []string{"Npm-Otp"}
)

// keepAllowedHeaders leaves r with no credentials but a placeholder, which only
// the user can have given. It reports whether it dropped an Authorization.
func keepAllowedHeaders(r *http.Request, c call) (stripped bool) {
	r.Trailer = nil
	confirmed := c.Kind == Write || c.Kind == Account
	for name, lines := range r.Header {
		switch {
		case slices.Contains(allowedHeaders, name):
		case confirmed && slices.Contains(confirmedHeaders, name):
		case name == "Authorization" && len(lines) == 1 && c.Kind != Other && inject.Resolves(r) && carriesPlaceholder(r):
		default:
			stripped = stripped || name == "Authorization"
			delete(r.Header, name)
		}
	}
	return stripped
}

func carriesPlaceholder(r *http.Request) bool {
	if _, password, ok := r.BasicAuth(); ok {
		return inject.IsPlaceholder(password)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && inject.IsPlaceholder(token)
}

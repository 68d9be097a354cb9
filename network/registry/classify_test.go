package registry

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
)

// FuzzDescribe holds each verdict against what a server that tidies paths would make of the request.
func FuzzDescribe(f *testing.F) {
	for _, line := range slices.Concat(writes, unclear, []string{"GET /npm/@a%2fb/-/b-1.tgz", "POST /npm/-/npm/v1/security/audits", "GET /git/a"}) {
		words := strings.Fields(line)
		f.Add(words[0], words[1])
	}
	guard := &Guard{Registries: []Registry{at("/npm")}}
	describe := func(method, uri string) call {
		u := &url.URL{Scheme: "https", Host: host}
		u.Opaque, u.RawQuery, _ = strings.Cut(uri, "?")
		return guard.describe(&http.Request{Method: method, URL: u})
	}
	f.Fuzz(func(t *testing.T, method, uri string) {
		c := describe(method, uri)
		raw, _, _ := strings.Cut(uri, "?")
		decoded, err := url.PathUnescape(raw)
		tidy := strings.ToLower(path.Clean(strings.ReplaceAll(decoded, `\`, "/"))) + "/"
		inside := strings.HasPrefix(tidy, "/npm/")
		if c.outsideRegistry && inside {
			t.Fatalf("%q counts as beside the registry", uri)
		}
		if !slices.Contains([]Kind{Metadata, Tarball, Audit, Other}, c.Kind) {
			return
		}
		if err != nil || inside != (c.Registry != "") {
			t.Fatalf("%q is in registry %q: %v", uri, c.Registry, err)
		}
		audit := method == http.MethodPost && slices.Contains(auditPaths, strings.TrimSuffix(strings.TrimPrefix(tidy, "/npm/"), "/"))
		if method != http.MethodGet && method != http.MethodHead && !audit {
			t.Fatalf("%s %q passes as %s", method, uri, c.Kind)
		}
		for _, account := range []string{"/-/whoami/", "/-/user/", "/-/npm/v1/tokens/", "/-/npm/v1/user/", "/-/v1/login/"} {
			if strings.Contains(tidy, account) {
				t.Fatalf("%q passes as %s", uri, c.Kind)
			}
		}
		if c.Kind == Tarball {
			again := describe(method, "/npm"+canonicalPath(c.rest))
			if again.Kind != Tarball || again.Package != c.Package || !slices.Equal(again.rest, c.rest) {
				t.Fatalf("%q is %+v, but respelled it is %+v", uri, c, again)
			}
		}
	})
}

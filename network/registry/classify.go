package registry

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/archive"
)

// A Kind is what a request asks of a registry.
type Kind string

// The first four kinds pass. Write and Account need [Guard.MayWrite]. Unclear never passes.
const (
	// Metadata reads about a package, or searches.
	Metadata Kind = "metadata"
	// Tarball reads a package's archive.
	Tarball Kind = "tarball"
	// Audit is a package manager's own POST for advisories.
	Audit Kind = "audit"
	// Other reads anything else on the host. It gets no token.
	Other Kind = "other"
	// Write may change something: it publishes, unpublishes, tags, or sets owners.
	Write Kind = "write"
	// Account concerns tokens, logins, users or teams, whatever its method.
	Account Kind = "account"
	// Unclear has a path or a method that a server might interpret differently from fend.
	Unclear Kind = "unclear"
)

var (
	auditPaths = []string{"-/npm/v1/security/advisories/bulk", "-/npm/v1/security/audits", "-/npm/v1/security/audits/quick"}
	// publicServices are the paths below a registry's "/-/" that need no consent. Any other
	// path there counts as [Account].
	publicServices = [][]string{
		{"ping"}, {"all"}, {"v1", "search"}, {"npm", "v1", "keys"}, {"npm", "v1", "security"}, {"npm", "v1", "advisories"},
	}
	// accountServices count as [Account] after a "/-/" anywhere in the path, because another
	// registry on the same host has them too.
	accountServices = [][]string{
		{"user"}, {"whoami"}, {"org"}, {"team"}, {"v1", "login"}, {"v1", "done"},
		{"npm", "v1", "tokens"}, {"npm", "v1", "user"}, {"npm", "v1", "hooks"}, {"npm", "v1", "oidc"},
	}
	credentialWords = []string{"token", "auth", "key", "pass", "secret", "otp", "session"}
)

// classify returns what r asks for, and for which package. If inside is set, r is within a
// registry and rest is its path below the registry's. Otherwise rest is the whole path.
func classify(r *http.Request, rest []string, inside bool) (kind Kind, name string) {
	if overridesMethod(r) {
		return Unclear, ""
	}
	kind = Other
	if inside {
		kind, name = resource(rest)
	}
	switch {
	case kind == Account || namesAccount(rest) || (inside && queryHas(r.URL, credentialWords...)):
		return Account, ""
	case isRead(r):
		return kind, name
	case inside && r.Method == http.MethodPost && r.URL.RawQuery == "" && isAuditPath(rest):
		return Audit, ""
	case slices.Contains([]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}, r.Method):
		return Write, name
	}
	return Unclear, ""
}

// classifyPython is classify for a Python index, which has only lists and files.
func classifyPython(r *http.Request) Kind {
	switch {
	case overridesMethod(r):
		return Unclear
	case !isRead(r):
		return Write
	case archive.IsPythonArchive(r.URL.Path):
		return Tarball
	}
	return Metadata
}

func isRead(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.ContentLength == 0
}

func isAuditPath(rest []string) bool {
	return slices.Contains(auditPaths, strings.TrimPrefix(canonicalPath(rest), "/"))
}

// resource returns what a GET of a path below a registry's would fetch, and the package's name.
func resource(rest []string) (Kind, string) {
	if len(rest) == 0 {
		return Other, ""
	}
	if first := strings.ToLower(rest[0]); first == "-" {
		return service(rest[1:])
	} else if strings.HasPrefix(first, "-/") || strings.HasPrefix(first, "_") {
		// CouchDB's own endpoints begin with an underscore, which no package does.
		return Account, ""
	}
	if name, ok := tarballOf(rest); ok {
		return Tarball, name
	}
	name, after := cutName(rest)
	switch {
	case strings.EqualFold(name, "auth") && len(after) > 0 && !isVersion(after[0]):
		// Artifactory answers auth/SCOPE with an npmrc that holds the caller's credentials.
		return Account, ""
	case name != "" && (len(after) == 0 || (len(after) == 1 && !strings.Contains(after[0], "/"))):
		return Metadata, name
	}
	return Other, name
}

// service is resource for what follows "/-/".
func service(rest []string) (Kind, string) {
	switch {
	case hasPrefix(rest, "package"):
		name, _ := cutName(rest[1:])
		return Metadata, name
	case hasPrefix(rest, "npm", "v1", "attestations"):
		name, _ := cutName(rest[3:])
		if at := strings.LastIndexByte(name, '@'); at > 0 {
			name = name[:at]
		}
		return Metadata, name
	case slices.ContainsFunc(publicServices, func(s []string) bool { return hasPrefix(rest, s...) }):
		return Metadata, ""
	}
	return Account, ""
}

// tarballOf knows three layouts: NAME/-/FILE.tgz after any folders, any other
// path to a .tgz, and GitHub's download/NAME/VERSION/DIGEST.
func tarballOf(rest []string) (name string, ok bool) {
	if !strings.HasSuffix(rest[len(rest)-1], ".tgz") {
		name, after := cutName(rest[1:])
		return name, rest[0] == "download" && strings.HasPrefix(name, "@") && len(after) == 2
	}
	dash := slices.Index(rest, "-")
	switch {
	case len(rest) == 1 || (len(rest) == 2 && strings.HasPrefix(rest[0], "@")):
		return "", false // a package's name may end in .tgz too
	case dash >= 2 && strings.HasPrefix(rest[dash-2], "@"):
		return rest[dash-2] + "/" + rest[dash-1], true
	case dash >= 1:
		return rest[dash-1], !slices.Contains(rest, "-rev")
	}
	if at := slices.IndexFunc(rest, func(part string) bool { return strings.HasPrefix(part, "@") }); at >= 0 {
		name, _ = cutName(rest[at:])
	}
	return name, true
}

// cutName takes a package's name off the front of parts, if one is there.
func cutName(parts []string) (name string, after []string) {
	n := 1
	if len(parts) > 0 && strings.HasPrefix(parts[0], "@") {
		n = 2
	}
	if len(parts) < n || strings.Contains(parts[n-1], "/") {
		return "", nil
	}
	return strings.Join(parts[:n], "/"), parts[n:]
}

func isVersion(s string) bool {
	return s == "latest" || (strings.Count(s, ".") >= 2 && '0' <= s[0] && s[0] <= '9')
}

func namesAccount(rest []string) bool {
	parts, _ := lenientSegments(canonicalPath(rest))
	for i, part := range parts {
		if part == "-" && slices.ContainsFunc(accountServices, func(s []string) bool { return hasPrefix(parts[i+1:], s...) }) {
			return true
		}
	}
	return false
}

func overridesMethod(r *http.Request) bool {
	for name := range r.Header {
		name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
		if strings.Contains(name, "method-override") || name == "x-http-method" {
			return true
		}
	}
	return queryHas(r.URL, "method")
}

// queryHas reports whether the name of a parameter contains one of words.
func queryHas(u *url.URL, words ...string) bool {
	for pair := range strings.FieldsFuncSeq(u.RawQuery, func(r rune) bool { return r == '&' || r == ';' }) {
		raw, _, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(raw)
		if err != nil || slices.ContainsFunc(words, func(w string) bool { return strings.Contains(strings.ToLower(name), w) }) {
			return true
		}
	}
	return false
}

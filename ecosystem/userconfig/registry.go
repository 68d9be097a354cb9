package userconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/netpolicy"
)

const maxURLLength = 512

// Registry holds the registries in the user's own npm configuration, without credentials.
type Registry struct {
	// Default is a URL, or empty if the user has set none.
	Default string
	// Scopes maps "@scope" to a URL.
	Scopes map[string]string
	// CAFile is an absolute path on the host, or empty.
	CAFile string
}

// HasScopeOf reports whether the user has set a registry for the scope of the package name.
func (r Registry) HasScopeOf(name string) bool {
	scope, _, _ := strings.Cut(name, "/")
	return r.Scopes[scope] != ""
}

// ServesOwnScope reports whether rawURL is in the registry that the user has set for the scope
// of the package name. That registry's archives may be anywhere on its host, except below
// the path of the default registry, which may be on the same server.
func (r Registry) ServesOwnScope(name, rawURL string) bool {
	scope, _, _ := strings.Cut(name, "/")
	own, ownHost, err := ParseRegistry(r.Scopes[scope])
	from, host, fromErr := ParseRegistry(rawURL)
	if err != nil || fromErr != nil || host != ownHost {
		return false
	}
	// depth is the length of the registry's path if the URL is below it, else zero.
	depth := func(registry *url.URL) int {
		if prefix := strings.TrimSuffix(registry.Path, "/") + "/"; strings.HasPrefix(from.Path, prefix) {
			return len(prefix)
		}
		return 0
	}
	public, publicHost, err := ParseRegistry(r.Default)
	return err != nil || publicHost != host || depth(own) >= depth(public)
}

// A RegistrySource is one line of an npmrc that names a registry.
type RegistrySource struct {
	URL string
	// Scope, such as "@acme", is empty for the default registry.
	Scope string
}

func sourceOf(key string, u *url.URL) RegistrySource {
	return RegistrySource{u.String(), strings.TrimSuffix(strings.TrimSuffix(key, "registry"), ":")}
}

func (n *Npm) addRegistry(name, text, location string, credentials []string) error {
	u, rule, err := ParseRegistry(text)
	if err != nil {
		// Falling back on the default registry would fetch a stranger's package of the same name.
		return hint.Wrap(fmt.Errorf("%s: %s: %w", location, name, err), "write it like https://registry.example.com/, and set any variable that it uses")
	}
	segments := strings.Split(u.Path, "/")
	if kept := slices.DeleteFunc(slices.Clone(segments), func(s string) bool { return containsAny(s, credentials) }); len(kept) < len(segments) {
		u.Path, u.RawPath = strings.Join(kept, "/"), ""
		n.Notices.add(facts.TokenInRegistryURL{Place: location, Key: name})
	}
	if scope, scoped := strings.CutSuffix(name, ":registry"); scoped {
		if n.Registry.Scopes == nil {
			n.Registry.Scopes = map[string]string{}
		}
		n.Registry.Scopes[scope] = u.String()
	} else {
		n.Registry.Default = u.String()
	}
	n.Sources = append(n.Sources, sourceOf(name, u))
	if !slices.Contains(n.Rules, rule) {
		n.Rules = append(n.Rules, rule)
	}
	n.Npmrc = fmt.Appendf(n.Npmrc, "%s=%s\n", name, strings.NewReplacer(";", "%3B", "$", "%24").Replace(u.String()))
	return nil
}

// RegistryRules returns a network rule for each distinct host and port. It skips invalid URLs.
func RegistryRules(urls []string) (rules []netpolicy.Rule) {
	for _, text := range urls {
		if _, rule, err := ParseRegistry(text); err == nil && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}

var registryKey = regexp.MustCompile(`^(@[\w.~-]+:)?registry$`)

func isRegistryKey(name string) bool {
	const maxScopeLength = 214
	return len(name) <= maxScopeLength+len(":registry") && registryKey.MatchString(name)
}

// ParseRegistry returns a registry's URL without user, password or query, and
// the rule for its host and port. An error never quotes the URL, which may hold a password.
func ParseRegistry(text string) (*url.URL, netpolicy.Rule, error) {
	u, err := url.Parse(withoutUserinfo(text))
	ok := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && textfile.Oddity(u.Host+u.Path) == ""
	switch {
	case !ok && strings.Contains(text, "${"):
		return nil, netpolicy.Rule{}, errors.New("the URL depends on a variable")
	case !ok && textfile.Oddity(text) != "":
		return nil, netpolicy.Rule{}, errors.New("the URL holds " + textfile.Oddity(text))
	case !ok || len(u.Host)+len(u.Path) > maxURLLength || strings.Contains(u.Host, "*"):
		return nil, netpolicy.Rule{}, errors.New("not an http or https URL")
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	rule, err := netpolicy.ParseRule(net.JoinHostPort(u.Hostname(), port))
	if err != nil {
		return nil, netpolicy.Rule{}, errors.New("the URL has no valid host and port")
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}, rule, nil
}

// withoutUserinfo removes a URL's user and password. npm accepts characters in a password
// that [url.Parse] refuses.
func withoutUserinfo(text string) string {
	scheme, rest, _ := strings.Cut(text, "://")
	authority := rest[:strings.IndexAny(rest+"/", "/?#")]
	return scheme + "://" + rest[strings.LastIndexByte(authority, '@')+1:]
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

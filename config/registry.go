package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/netpolicy"
)

const (
	projectNpmrc         = ".npmrc"
	maxProjectRegistries = 100
	maxURLLength         = 512
)

// Registry is what the user's own npm configuration names, without credentials.
type Registry struct {
	// Default is a URL, or empty if the user names none.
	Default string
	// Scopes maps "@scope" to a URL.
	Scopes map[string]string
	// CAFile is an absolute path on the host, or empty.
	CAFile string
}

// HasScopeOf reports whether the user names a registry for the scope of the package name.
func (r Registry) HasScopeOf(name string) bool {
	scope, _, _ := strings.Cut(name, "/")
	return r.Scopes[scope] != ""
}

// ServesOwnScope reports whether rawURL is in the registry that the user names for the
// scope of the package name. Its archives may be anywhere on that registry's host,
// but for the path of the default registry, which one server may have too.
func (r Registry) ServesOwnScope(name, rawURL string) bool {
	scope, _, _ := strings.Cut(name, "/")
	own, ownHost, err := parseRegistry(r.Scopes[scope])
	from, host, fromErr := parseRegistry(rawURL)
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
	public, publicHost, err := parseRegistry(r.Default)
	return err != nil || publicHost != host || depth(own) >= depth(public)
}

// Pending returns c.Untrusted without the registries that are defaultRegistry,
// where [Config.Policy] allows that one anyway.
func (c *Config) Pending(defaultRegistry string) []Widening {
	fallback, ok := c.fallbackRegistry(defaultRegistry)
	return slices.DeleteFunc(slices.Clone(c.Untrusted), func(w Widening) bool {
		_, rule, err := parseRegistry(w.Value)
		return ok && w.File == projectNpmrc && err == nil && rule == fallback
	})
}

func (c *Config) fallbackRegistry(defaultRegistry string) (netpolicy.Rule, bool) {
	_, rule, err := parseRegistry(defaultRegistry)
	return rule, err == nil && c.Registry.Default == ""
}

func (c *Config) addUserRegistry(name, text, place string, credentials []string) error {
	u, rule, err := parseRegistry(text)
	if err != nil {
		// Falling back on the default registry would fetch a stranger's package of the same name.
		return hint.Wrap(fmt.Errorf("%s: %s: %w", place, name, err), "write it like https://registry.example.com/, and set any variable that it uses")
	}
	segments := strings.Split(u.Path, "/")
	if kept := slices.DeleteFunc(slices.Clone(segments), func(s string) bool { return holdsAny(s, credentials) }); len(kept) < len(segments) {
		u.Path, u.RawPath = strings.Join(kept, "/"), ""
		c.notice("%s: the sandbox gets %s without the token in its path", place, name)
	}
	if scope, scoped := strings.CutSuffix(name, ":registry"); scoped {
		if c.Registry.Scopes == nil {
			c.Registry.Scopes = map[string]string{}
		}
		c.Registry.Scopes[scope] = u.String()
	} else {
		c.Registry.Default = u.String()
	}
	c.addSource(name, u)
	if !slices.Contains(c.registries, rule) {
		c.registries = append(c.registries, rule)
	}
	c.npmrc = fmt.Appendf(c.npmrc, "%s=%s\n", name, strings.NewReplacer(";", "%3B", "$", "%24").Replace(u.String()))
	return nil
}

// loadProjectNpm never fails: what it cannot read opens nothing. Nor does it
// expand variables, which would let a project spell the user's secrets into a host name.
func (c *Config) loadProjectNpm(root string, gate trustGate) {
	values, err := readProjectNpmrc(root)
	if err != nil {
		c.notice("%v, so no registry that it names is allowed: %s", err, hint.Of(err))
	}
	c.noticeMisspelt(values)
	maps.DeleteFunc(values, func(name string, _ npmValue) bool { return !isRegistryKey(name) })
	if len(values) > maxProjectRegistries {
		c.notice("%s names more than %d registries, so none of them is allowed", projectNpmrc, maxProjectRegistries)
		return
	}
	users := slices.Clone(c.registries)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		u, rule, err := parseRegistry(values[name].text)
		if err != nil {
			c.notice("%s: %s: %v; allow its host with `fend net allow`", values[name].place(), name, err)
			continue
		}
		effect := "let every command connect to " + rule.String() + " as a registry, even at a private address"
		origin := u.Scheme + "://" + rule.String()
		if !slices.Contains(users, rule) && gate.admits(Widening{projectNpmrc, name, origin, effect}) && !slices.Contains(c.registries, rule) {
			c.registries = append(c.registries, rule)
		}
		if slices.Contains(c.registries, rule) {
			c.addSource(name, u)
		}
	}
}

// readProjectNpmrc refuses UTF-16, as npm in the sandbox reads the file itself.
func readProjectNpmrc(root string) (map[string]npmValue, error) {
	data, err := readProjectFile(root, projectNpmrc)
	if err != nil {
		return nil, err
	}
	if textfile.IsUTF16(data) {
		return nil, hint.Wrap(errors.New(projectNpmrc+" is in UTF-16: npm cannot read it, and applies none of its settings"), "save it as UTF-8")
	}
	return readNpmrc(filepath.Join(root, projectNpmrc), data)
}

// A RegistrySource is one line of an npmrc that names a registry.
type RegistrySource struct {
	URL string
	// Scope, such as "@acme", is empty for the default registry.
	Scope string
}

func (c *Config) addSource(key string, u *url.URL) {
	c.sources = append(c.sources, RegistrySource{u.String(), strings.TrimSuffix(strings.TrimSuffix(key, "registry"), ":")})
}

// RegistrySources returns the URLs of the registries that [Config.Policy] allows,
// the user's before the project's.
func (c *Config) RegistrySources(defaultRegistry string) []RegistrySource {
	if _, ok := c.fallbackRegistry(defaultRegistry); ok {
		return append([]RegistrySource{{URL: defaultRegistry}}, c.sources...)
	}
	return c.sources
}

// OwnRegistries returns those of [Config.RegistrySources] that the user names, or has approved.
// A project may name any path on a host of the user's without that.
func (c *Config) OwnRegistries(defaultRegistry string) []RegistrySource {
	users := append(slices.Collect(maps.Values(c.Registry.Scopes)), cmp.Or(c.Registry.Default, defaultRegistry))
	hosts := RegistryRules(users)
	return slices.DeleteFunc(slices.Clone(c.RegistrySources(defaultRegistry)), func(source RegistrySource) bool {
		_, host, _ := parseRegistry(source.URL)
		return slices.Contains(hosts, host) && !slices.ContainsFunc(users, func(own string) bool {
			return strings.TrimSuffix(own, "/") == strings.TrimSuffix(source.URL, "/")
		})
	})
}

// RegistryRules returns the rule for the host and port of each URL that has them.
func RegistryRules(urls []string) (rules []netpolicy.Rule) {
	for _, text := range urls {
		if _, rule, err := parseRegistry(text); err == nil && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}

func isRegistryKey(name string) bool {
	scope, scoped := strings.CutSuffix(name, ":registry")
	return name == "registry" ||
		(scoped && strings.HasPrefix(scope, "@") && consistsOf(scope[1:], letters+digits+"._~-") && len(scope) <= 214)
}

// parseRegistry returns a registry's URL without user, password or query, and
// the rule for its host and port. An error never quotes the URL.
func parseRegistry(text string) (*url.URL, netpolicy.Rule, error) {
	u, ok := parseHTTP(withoutUserinfo(text))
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

// withoutUserinfo is more lenient with a password than [url.Parse] is, as npm is.
func withoutUserinfo(text string) string {
	scheme, rest, _ := strings.Cut(text, "://")
	authority := rest[:strings.IndexAny(rest+"/", "/?#")]
	return scheme + "://" + rest[strings.LastIndexByte(authority, '@')+1:]
}

func holdsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

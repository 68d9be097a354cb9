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
	"github.com/fend-dev/fend/netpolicy"
)

const (
	projectNpmrc         = ".npmrc"
	maxProjectRegistries = 100
	maxURLLength         = 512
)

// guestSettings are the settings of npm's that follow the user into the sandbox.
// They change what an install does or prints. None is a path, a proxy or a credential.
var guestSettings = strings.Fields(`
	allow-git allow-remote audit audit-level auto-install-peers before color engine-strict fetch-retries
	fetch-retry-factor fetch-retry-maxtimeout fetch-retry-mintimeout fetch-timeout foreground-scripts
	format-package-lock fund ignore-scripts install-links install-strategy legacy-peer-deps lockfile-version
	loglevel maxsockets min-release-age minimum-release-age omit-lockfile-registry-resolved package-lock
	prefer-dedupe prefer-offline prefer-online progress replace-registry-host save save-exact save-prefix
	strict-peer-dependencies strict-peer-deps unicode update-notifier`)

// Registry is what the user's own npm configuration names, without credentials.
type Registry struct {
	// Default is a URL, or empty if the user names none.
	Default string
	// Scopes maps "@scope" to a URL.
	Scopes map[string]string
	// CAFile is an absolute path on the host, or empty.
	CAFile string
}

// Npmrc returns the npmrc for the sandbox: the user's registries, and those of
// their settings that are harmless there.
func (c *Config) Npmrc() []byte { return c.npmrc }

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

func (c *Config) loadUserNpm(s Sources) error {
	npm, err := readNpmConfig(s.Env, s.Root)
	if err != nil {
		return err
	}
	for _, path := range npm.skipped {
		c.notice("%s does not count as your own npm configuration here, as the project can change it", shown(path))
	}
	credentials := npm.credentials()
	for _, name := range npm.names() {
		value := npm.values[name]
		text := expand(value.text, s.Env)
		switch lower := strings.ToLower(name); {
		case isRegistryKey(name):
			if err := c.addUserRegistry(name, text, value.place(), credentials); err != nil {
				return err
			}
		case name == "cafile":
			if c.Registry.CAFile = npm.path(value.text); c.Registry.CAFile == "" && text != "" && text != "null" {
				c.notice("%s: cafile has no effect, as it is not an absolute path", value.place())
			}
		case name == "proxy" || name == "https-proxy":
			if s.Env["HTTPS_PROXY"]+s.Env["https_proxy"] == "" && strings.Contains(text, "://") {
				c.notice("%s: %s has no effect: fend takes its proxy from HTTPS_PROXY, or from the system", value.place(), name)
			}
		case slices.Contains(guestSettings, name):
			if !consistsOf(text+".", letters+digits+" .:+-^~<>=") || len(text) > 64 || holdsAny(text, credentials) {
				c.notice("%s: %s has no effect in the sandbox, as its value is not a plain word or number", value.place(), name)
				continue
			}
			c.npmrc = fmt.Appendf(c.npmrc, "%s=%s\n", name, text)
		case isRegistryKey(lower) || lower == "cafile" || slices.Contains(guestSettings, lower):
			c.notice("%s: %s has no effect, as npm's keys are in lower case", value.place(), name)
		}
	}
	return nil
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
	text, err := readProjectText(root, projectNpmrc)
	if err != nil {
		c.notice("%v; no registry that it names is allowed", err)
	}
	values := parseNpmrc(filepath.Join(root, projectNpmrc), text)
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

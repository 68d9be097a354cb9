package config

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/netpolicy"
)

func parsePackage(raw any) (string, error) {
	return fromString(raw, `"jq"`, func(name string) (string, error) {
		if !consistsOf(name, letters[:26]+digits+"+.-") || len(name) > 100 {
			err := fmt.Errorf("%s is not the name of a Debian package", quote(name))
			return "", hint.Wrap(err, `write each name by itself, in lower case and with no version, like ["jq", "chromium"]`)
		}
		return name, nil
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

// Authorization returns the header that the user's own npm would send to u, or
// "". It is for fend's own downloads, and must never reach a sandbox.
func Authorization(env environ.Env, root string, u *url.URL) string {
	npm, err := readNpmConfig(env, root)
	if err != nil {
		return ""
	}
	for dir := path.Clean("/" + u.Path); ; dir = path.Dir(dir) {
		place := "//" + u.Host + strings.TrimSuffix(dir, "/")
		setting := func(name string) string {
			return expand(cmp.Or(npm.values[place+"/:"+name], npm.values[place+":"+name]).text, env)
		}
		switch token, basic := setting("_authToken"), setting("_auth"); {
		case token != "":
			return "Bearer " + token
		case basic != "":
			return "Basic " + basic
		case dir == "/":
			return ""
		}
	}
}

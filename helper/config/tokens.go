package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
)

// An NpmToken is a credential in the user's own npm configuration.
type NpmToken struct {
	// Registry is the https URL below which npm sends it, with a slash at the end.
	Registry *url.URL
	// Basic marks a user and a password in base64, where others are bearer tokens.
	Basic bool
	// Value is a function so that printing a token does not show it.
	Value func() string
}

// NpmTokens returns the user's credentials, one for each registry, and says which
// it passed over. Files that the project at root can change do not count.
func NpmTokens(env environ.Env, root string) (tokens []NpmToken, notices []string, err error) {
	npm, err := readNpmConfig(env, root)
	if err != nil {
		return nil, nil, err
	}
	for _, path := range npm.skipped {
		notices = append(notices, shown(path)+" is passed over, as the project can change it")
	}
	var prefixes []string
	for _, name := range npm.names() {
		split := strings.LastIndexByte(name, ':') + 1
		prefix := name[:split]
		if !slices.Contains([]string{"_authToken", "_auth", "_password"}, name[split:]) || slices.Contains(prefixes, prefix) {
			continue
		}
		prefixes = append(prefixes, prefix)
		token, err := npm.token(prefix)
		if err != nil {
			notices = append(notices, fmt.Sprintf("%s is passed over: %v", npm.values[name].place(), err))
			continue
		}
		tokens = append(tokens, token)
	}
	return tokens, notices, nil
}

// token reads the settings that begin with prefix, in the order that npm prefers them.
func (n *npmConfig) token(prefix string) (NpmToken, error) {
	registry, _, err := parseRegistry("https:" + strings.TrimRight(prefix, "/:") + "/")
	if err != nil || !strings.HasPrefix(prefix, "//") {
		return NpmToken{}, errors.New("it names no registry, as //registry.example.com/:_authToken does")
	}
	registry.Host = strings.TrimSuffix(strings.ToLower(registry.Host), ":443")
	setting := func(name string) string { return expand(n.values[prefix+name].text, n.env) }
	token, value := NpmToken{Registry: registry}, setting("_authToken")
	if value == "" {
		token.Basic, value = true, setting("_auth")
	}
	if strings.Contains(value, "${") || (value == "" && strings.Contains(setting("username")+setting("_password"), "${")) {
		return NpmToken{}, errors.New("it uses a variable that is not set")
	}
	if value == "" {
		password, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(setting("_password"), "="))
		if err != nil || len(password) == 0 || setting("username") == "" {
			return NpmToken{}, errors.New("it has neither a token, nor a username with a _password in base64")
		}
		value = base64.StdEncoding.EncodeToString([]byte(setting("username") + ":" + string(password)))
	}
	token.Value = func() string { return value }
	return token, nil
}

// parseSecret never quotes its input, which may be a token in the wrong place.
func parseSecret(raw any) (string, error) {
	name, err := parseVariable(raw)
	if err != nil {
		return "", hint.Wrap(errors.New("an item is not the name of a secret"),
			`list names alone, like "API_TOKEN"; `+"`fend secret set` stores the value and the host")
	}
	return name, nil
}

func widensSecrets(user *Config, name string) string {
	if slices.Contains(user.Secrets, name) {
		return ""
	}
	return "give every command but installs a placeholder for your secret " + name + ", which asks before its first use"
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

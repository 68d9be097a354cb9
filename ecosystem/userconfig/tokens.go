package userconfig

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/textfile"
)

// An NpmToken is a credential in the user's own npm configuration.
type NpmToken struct {
	// Registry is an https URL that ends in a slash. npm sends the token to every URL that starts with it.
	Registry *url.URL
	// Basic is true for a user name and password in base64, and false for a bearer token.
	Basic bool
	// Value is a function so that printing a token does not show it.
	Value func() string
}

var tokenKeys = []string{"_authToken", "_auth", "_password"}

// NpmTokens returns the user's credentials, one for each registry, and a notice for each
// that it skipped. It ignores files that the project at root can change.
func NpmTokens(env environ.Env, root string) (tokens []NpmToken, notices []facts.Fact, err error) {
	npm, err := readNpmConfig(env, root)
	if err != nil {
		return nil, nil, err
	}
	notices = npm.notices
	for _, path := range npm.skipped {
		notices = append(notices, facts.TokenFileSkipped{Path: path})
	}
	var prefixes []string
	for _, name := range npm.names() {
		split := strings.LastIndexByte(name, ':') + 1
		prefix := name[:split]
		i := slices.IndexFunc(tokenKeys, func(key string) bool { return strings.EqualFold(key, textfile.Plain(name[split:])) })
		if i < 0 || slices.Contains(prefixes, prefix) {
			continue
		}
		if name[split:] != tokenKeys[i] {
			notices = append(notices, facts.TokenKeyMisspelt{Place: npm.values[name].location(), Meant: tokenKeys[i]})
			continue
		}
		prefixes = append(prefixes, prefix)
		token, err := npm.token(prefix)
		if err != nil {
			notices = append(notices, facts.TokenUnusable{Place: npm.values[name].location(), Err: err})
			continue
		}
		tokens = append(tokens, token)
	}
	return tokens, notices, nil
}

func (n *npmConfig) token(prefix string) (NpmToken, error) {
	registry, _, err := ParseRegistry("https:" + strings.TrimRight(prefix, "/:") + "/")
	if err != nil || !strings.HasPrefix(prefix, "//") {
		return NpmToken{}, errors.New("it names no registry, as //registry.example.com/:_authToken does")
	}
	registry.Host = strings.TrimSuffix(strings.ToLower(registry.Host), ":443")
	basic, value, err := n.credential(prefix)
	if err != nil {
		return NpmToken{}, err
	}
	return NpmToken{Registry: registry, Basic: basic, Value: func() string { return value }}, nil
}

// credential reads the settings that begin with prefix, in the order that npm prefers them.
func (n *npmConfig) credential(prefix string) (basic bool, value string, _ error) {
	setting := func(name string) string { return expand(n.values[prefix+name].text, n.env) }
	if value = setting("_authToken"); value == "" {
		basic, value = true, setting("_auth")
	}
	if strings.Contains(value, "${") || (value == "" && strings.Contains(setting("username")+setting("_password"), "${")) {
		return false, "", errors.New("it uses a variable that is not set")
	}
	if oddity := textfile.Oddity(cmp.Or(value, setting("_password"))); oddity != "" {
		return false, "", errors.New("it holds " + oddity + ": type it again")
	}
	if value == "" {
		password, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(setting("_password"), "="))
		if err != nil || len(password) == 0 || setting("username") == "" {
			return false, "", errors.New("it has neither a token, nor a username with a _password in base64")
		}
		value = base64.StdEncoding.EncodeToString([]byte(setting("username") + ":" + string(password)))
	}
	return basic, value, nil
}

// Authorization returns the header that the user's own npm would send to u, or
// "". It is for fend's own downloads, and must never reach a sandbox.
func Authorization(env environ.Env, root string, u *url.URL) string {
	npm, err := readNpmConfig(env, root)
	if err != nil {
		return ""
	}
	for dir := path.Clean("/" + u.Path); ; dir = path.Dir(dir) {
		registry := "//" + u.Host + strings.TrimSuffix(dir, "/")
		for _, prefix := range []string{registry + "/:", registry + ":"} {
			switch basic, value, err := npm.credential(prefix); {
			case err != nil:
			case basic:
				return "Basic " + value
			default:
				return "Bearer " + value
			}
		}
		if dir == "/" {
			return ""
		}
	}
}

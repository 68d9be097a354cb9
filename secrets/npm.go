package secrets

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var notInName = regexp.MustCompile(`[^A-Z0-9]+`)

// ForRegistry returns the secret for the token of the registry at an https URL. Its name is derived from
// the URL, and differs from that of every other stored secret.
func (s *Store) ForRegistry(registry *url.URL, basic bool) (Secret, error) {
	stored, err := s.List()
	if err != nil {
		return Secret{}, err
	}
	name := "NPM_" + strings.Trim(notInName.ReplaceAllString(strings.ToUpper(registry.Host+registry.Path), "_"), "_")
	const longest = 100
	if len(name) > longest || slices.ContainsFunc(stored, func(s Secret) bool { return s.Name == name && s.Registry != registry.String() }) {
		sum := sha256.Sum256([]byte(registry.String()))
		name = fmt.Sprintf("%.*s_%X", longest, name, sum[:3])
	}
	if i := slices.IndexFunc(stored, func(s Secret) bool { return s.Registry == registry.String() }); i >= 0 {
		name = stored[i].Name
	}
	host := registry.Host
	if registry.Port() == "" {
		host = net.JoinHostPort(registry.Hostname(), "443")
	}
	secret, err := New(name, host)
	secret.Registry, secret.Basic = registry.String(), basic
	return secret, err
}

package secrets

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/inject"
)

// A Secret is all that fend knows of a token, but for its value.
type Secret struct {
	Name string `json:"name"`
	// Hosts are rules, in canonical form and in order.
	Hosts []string `json:"hosts"`
	// Registry is set for a token from npm's configuration. It is the URL below
	// which the gateway adds the token to reads.
	Registry string `json:"registry,omitempty"`
	// Basic marks a registry's value that is a user and a password, in base64.
	Basic bool `json:"basic,omitempty"`
}

// New returns a secret that is bound to hosts.
func New(name string, hosts ...string) (Secret, error) {
	if err := CheckName(name); err != nil {
		return Secret{}, err
	}
	if len(hosts) == 0 {
		return Secret{}, hint.Wrap(fmt.Errorf("%s needs the host that it belongs to", name), "add one, as in `--host api.example.com`")
	}
	secret := Secret{Name: name}
	for _, host := range hosts {
		rule, err := netpolicy.ParseRule(host)
		if err != nil {
			return Secret{}, err
		}
		text := rule.String()
		if domain, wild := strings.CutPrefix(text, "*."); strings.Contains(text, "/") || (wild && !strings.Contains(domain, ".")) {
			return Secret{}, hint.Wrap(fmt.Errorf("%s is too wide to bind a secret to", text), "name a host, such as api.example.com, or *.example.com")
		}
		secret.Hosts = append(secret.Hosts, text)
	}
	slices.Sort(secret.Hosts)
	secret.Hosts = slices.Compact(secret.Hosts)
	return secret, nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)

// CheckName refuses what cannot name a variable. The error does not quote it,
// since it may be a value that was typed in the wrong place.
func CheckName(name string) error {
	if variableName.MatchString(name) {
		return nil
	}
	return hint.Wrap(errors.New("a secret's name is that of a variable: letters, digits and _"),
		"give the name alone, such as API_TOKEN; fend never takes a value as an argument")
}

func newValue(name, text string) (inject.Value, error) {
	value, err := inject.NewValue(text)
	if err != nil {
		return value, fmt.Errorf("%s: %w", name, err)
	}
	return value, nil
}

// rules parses the secret's hosts. It skips a malformed one, which then never gets the secret.
func (s Secret) rules() (rules []netpolicy.Rule) {
	for _, host := range s.Hosts {
		if rule, err := netpolicy.ParseRule(host); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

// digest changes with anything that decides where the value goes.
func (s Secret) digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t", s.Name, s.Hosts, s.Registry, s.Basic))
	return fmt.Sprintf("%x", sum[:12])
}

func (s Secret) setCommand() string { return facts.SetSecretCommand(s.Name, s.Hosts, s.Registry != "") }

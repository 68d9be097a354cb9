package netpolicy

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

// A Rule matches calls by host name, wildcard, address or range, and optionally by port.
// Rules that match the same calls are equal, however they were written. The zero Rule
// matches none.
type Rule struct {
	name       string
	subdomains bool
	prefix     netip.Prefix
	port       uint16 // zero for every port
}

var errURL = errors.New("expected a host, not a URL")

// ParseRule reads host, *.host, an address, any of them with :port, a CIDR range, or
// localhost:PORT. 127.0.0.1:PORT and [::1]:PORT mean localhost:PORT.
func ParseRule(s string) (Rule, error) {
	r, err := parseRule(strings.TrimSpace(s))
	if err == nil {
		return r, nil
	}
	err = fmt.Errorf("rule %s: %w", quote(withoutSecrets(s)), err)
	if hint.Of(err) != "" {
		return Rule{}, err
	}
	for _, guess := range guesses(s) {
		if r, guessErr := parseRule(guess); guessErr == nil {
			return Rule{}, hint.Wrap(err, "did you mean %q?", r)
		}
	}
	return Rule{}, hint.Wrap(err,
		"a rule looks like example.com, *.example.com, example.com:443, 192.0.2.7, 10.0.0.0/8 or localhost:5432")
}

func parseRule(s string) (Rule, error) {
	switch {
	case s == "*":
		return Rule{}, hint.Wrap(errors.New("a wildcard needs a domain"),
			facts.WriteWildcardDomain)
	case isURL(s):
		return Rule{}, errURL
	case strings.Contains(s, "/"):
		return parseRange(s)
	}
	host, port, err := splitPort(s)
	if err != nil {
		return Rule{}, err
	}
	host, subdomains := strings.CutPrefix(host, "*.")
	if strings.Contains(host, "*") {
		if strings.HasSuffix(host, ".*") || strings.Contains(host, "*.") {
			return Rule{}, errors.New("a wildcard must be the first label, and the only one")
		}
		return Rule{}, errors.New("a wildcard must be a whole label")
	}
	name, addr, err := parseHost(host)
	switch {
	case err != nil:
		return Rule{}, err
	case name == "" && subdomains:
		return Rule{}, errors.New("a wildcard cannot stand before an address")
	case name == "":
		return addressRule(canonical(addr), port), nil
	case name == Localhost && !subdomains && port == 0:
		return Rule{}, hint.Wrap(errors.New("localhost needs a port"), "name one port of the host, such as localhost:5432")
	}
	return Rule{name: name, subdomains: subdomains, port: port}, nil
}

func addressRule(a netip.Addr, port uint16) Rule {
	if isLocalhost(a) && port != 0 {
		return Rule{name: Localhost, port: port}
	}
	return Rule{prefix: netip.PrefixFrom(a, a.BitLen()), port: port}
}

func parseRange(s string) (Rule, error) {
	p, err := netip.ParsePrefix(s)
	if err != nil {
		return Rule{}, errors.New("not a valid CIDR range")
	}
	if p.IsSingleIP() {
		return addressRule(canonical(p.Addr()), 0), nil
	}
	p = p.Masked()
	for _, e := range ipv4Embeddings {
		if e.Contains(p.Addr()) && p.Bits() >= e.Bits() {
			// Calls are matched by their IPv4 address, so this range would match none.
			ipv4 := Rule{prefix: netip.PrefixFrom(embedded(p.Addr(), e), min(p.Bits()-e.Bits(), 32))}
			return Rule{}, hint.Wrap(errors.New("the range stands for IPv4 addresses"), "did you mean %q?", ipv4)
		}
	}
	return Rule{prefix: p}, nil
}

// String returns the rule in its canonical form, which [ParseRule] reads back.
// International names are in their xn-- form, which no look-alike can imitate.
func (r Rule) String() string {
	switch {
	case r.prefix.IsSingleIP():
		return joinPort(r.prefix.Addr().String(), r.port)
	case r.prefix.IsValid():
		return r.prefix.String()
	case r.subdomains:
		return joinPort("*."+r.name, r.port)
	}
	return joinPort(r.name, r.port)
}

// AnyPort returns r for every port of its host. A localhost rule keeps its port.
func (r Rule) AnyPort() Rule {
	if !r.isLocalhost() {
		r.port = 0
	}
	return r
}

func (r Rule) isLocalhost() bool { return r.name == Localhost && !r.subdomains }

func (r Rule) hasPort(port uint16) bool { return r.port == 0 || r.port == port }

func (r Rule) hasName(name string) bool {
	if !r.subdomains {
		return name != "" && name == r.name
	}
	head, ok := strings.CutSuffix(name, r.name)
	return ok && strings.HasSuffix(head, ".")
}

func (r Rule) hasAddr(a netip.Addr) bool {
	return r.prefix.Contains(a) || (r.isLocalhost() && isLocalhost(a))
}

// hasTarget matches a call by its name if it has one, and otherwise by its address. An
// address rule cannot allow a call by name, because the name is resolved only after it has
// been allowed.
func (r Rule) hasTarget(c Call) bool {
	if c.Host != "" {
		return r.hasName(c.Host)
	}
	return r.hasAddr(c.Addr)
}

// ParseRules is [ParseRule] for each text, up to the first that is malformed.
func ParseRules(texts []string) ([]Rule, error) { return parseEach(texts, ParseRule) }

func parseEach[R any](texts []string, parse func(string) (R, error)) ([]R, error) {
	var rules []R
	for _, text := range texts {
		rule, err := parse(text)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

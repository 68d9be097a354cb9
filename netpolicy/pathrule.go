package netpolicy

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"unicode"

	"github.com/fend-dev/fend/internal/hint"
)

// A PathRule matches a host, or only the paths below a prefix on it, as
// example.com/downloads does. Rules that match the same requests are equal, however they
// were written.
type PathRule struct {
	host Rule
	// path is empty, or "/a/b" with each segment escaped in one way. "*" is any one segment.
	path string
	// exact limits the rule to path itself, without the paths below it.
	exact bool
}

// ParsePathRule reads HOST[:PORT][/PATH], where HOST is as for [ParseRule] but cannot be a
// CIDR range. A PATH that ends in "$" matches only that exact path.
func ParsePathRule(s string) (PathRule, error) {
	r, err := parsePathRule(strings.TrimSpace(s))
	if err == nil {
		return r, nil
	}
	err = fmt.Errorf("rule %s: %w", quote(withoutSecrets(s)), err)
	if hint.Of(err) != "" {
		return PathRule{}, err
	}
	path := strings.TrimRight(pathOf(strings.Trim(s, " \t\r\n\"',;")), "*")
	for _, guess := range guesses(s) {
		if r, guessErr := parsePathRule(guess + path); guessErr == nil {
			return PathRule{}, hint.Wrap(err, "did you mean %q?", r)
		}
	}
	return PathRule{}, hint.Wrap(err, "a read-only rule looks like example.com, example.com/downloads or example.com:8443/*/releases")
}

func parsePathRule(s string) (PathRule, error) {
	if strings.Contains(s, "://") {
		return PathRule{}, errors.New("expected a host and a path, not a URL")
	}
	if _, err := netip.ParsePrefix(s); err == nil {
		return PathRule{}, hint.Wrap(errors.New("a read-only rule cannot name a range"), "name one host or address")
	}
	hostText, path, _ := strings.Cut(s, "/")
	host, err := parseRule(hostText)
	if err != nil {
		return PathRule{}, err
	}
	if strings.ContainsAny(path, "?#") {
		return PathRule{}, errors.New("a rule cannot have a query")
	}
	path, exact := strings.CutSuffix(path, "$")
	resolved, ok := ResolvePath("/" + path)
	if !ok || strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) }) {
		return PathRule{}, errors.New("the path has a space, an invisible character or an unusual escape")
	}
	r := PathRule{host: host}
	for raw := range strings.FieldsFuncSeq(resolved, func(r rune) bool { return r == '/' }) {
		if raw != "*" && strings.Contains(raw, "*") {
			return PathRule{}, errors.New("a wildcard must be a whole segment of the path")
		}
		if raw != "*" {
			raw = canonicalSegment(raw)
		}
		r.path += "/" + raw
	}
	if r.exact = exact; exact && r.path == "" {
		return PathRule{}, errors.New("a $ must follow a path")
	}
	return r, nil
}

// canonicalSegment returns the canonical escaping of a segment that [ResolvePath] has accepted.
func canonicalSegment(segment string) string {
	name, _ := url.PathUnescape(segment)
	return strings.ReplaceAll(url.PathEscape(name), "$", "%24")
}

// ParsePathRules is [ParsePathRule] for each text, up to the first that is malformed.
func ParsePathRules(texts []string) ([]PathRule, error) { return parseEach(texts, ParsePathRule) }

// String returns the rule in its canonical form, which [ParsePathRule] reads back.
func (r PathRule) String() string {
	text := r.host.String() + r.path
	if r.exact {
		return text + "$"
	}
	if _, err := netip.ParsePrefix(text); err == nil {
		return text + "/" // the slash keeps an address with the path "/8" from parsing as a range
	}
	return text
}

// Host returns the rule without its path.
func (r PathRule) Host() Rule { return r.host }

// HasPath reports whether the rule names only a part of its host.
func (r PathRule) HasPath() bool { return r.path != "" }

// At reports whether r matches the host and port of c. A rule with no port matches 443 and 80.
func (r PathRule) At(c Call) bool {
	c, ok := c.normalized()
	return ok && r.matchesHostPort(c)
}

func (r PathRule) matchesHostPort(c Call) bool {
	web := r.host.port == 0 && (c.Port == httpsPort || c.Port == httpPort)
	return r.host.hasTarget(c) && c.Port != 0 && (web || c.Port == r.host.port)
}

// CoversPath reports whether a request for path, as the client spelled it, stays within r.
func (r PathRule) CoversPath(path string) bool {
	if r.path == "" {
		return true
	}
	resolved, ok := ResolvePath(path)
	wanted, got := strings.Split(r.path, "/"), strings.Split(strings.TrimSuffix(resolved, "/"), "/")
	if !ok || len(got) < len(wanted) || (r.exact && len(got) > len(wanted)) {
		return false
	}
	for i := 1; i < len(wanted); i++ {
		segment := canonicalSegment(got[i])
		if wanted[i] == "*" {
			// A server might split an escaped slash, and so shift the segments that follow.
			if segment == "" || strings.Contains(segment, "%2F") || strings.Contains(segment, "%5C") || strings.Contains(segment, "%25") {
				return false
			}
		} else if segment != wanted[i] {
			return false
		}
	}
	return true
}

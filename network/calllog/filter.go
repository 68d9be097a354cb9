package calllog

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Filter selects calls for [Log.Page], [Log.Each] and [Log.Sum]. The zero Filter
// selects all of them.
type Filter struct {
	// Project is a project's root.
	Project string
	// The calls that began at Since or later, and before Until.
	Since, Until             time.Time
	AllowedOnly, BlockedOnly bool
	// Host and Package are each a part of a name, "*.suffix" for the names below
	// suffix, or a whole name in double quotes. Case does not matter. Host may
	// also have a port, as in HOST:PORT, or be a URL.
	Host, Package string
}

// A pattern is a Filter's Host or Package.
type pattern struct {
	text          string
	whole, suffix bool
}

func parsePattern(text string) pattern {
	text = strings.ToLower(strings.TrimSpace(text))
	switch {
	case len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"':
		return pattern{text: text[1 : len(text)-1], whole: true}
	case strings.HasPrefix(text, "*."):
		return pattern{text: text[1:], suffix: true}
	}
	return pattern{text: text}
}

func (p pattern) matches(name string) bool {
	switch {
	case p.whole:
		return strings.ToLower(name) == p.text
	case p.suffix:
		return strings.HasSuffix(strings.ToLower(name), p.text)
	}
	return p.text == "" || strings.Contains(strings.ToLower(name), p.text)
}

// targetSyntax gives the host, in brackets or not, and the port, of what may be a URL.
var targetSyntax = regexp.MustCompile(`^(?:\w+://)?(?:\[([^]]+)\]|([^:/]*))(?::(\d*))?(?:/.*)?$`)

// A target is a Filter's Host that is a URL or has a port.
type target struct {
	host pattern
	port string
}

// parseTarget returns nil if whole is only a host name.
func parseTarget(whole pattern) *target {
	parts := targetSyntax.FindStringSubmatch(whole.text)
	if parts == nil || parts[2] == whole.text || parts[1]+parts[2]+parts[3] == "" {
		return nil
	}
	whole.text = parts[1] + parts[2]
	return &target{whole, parts[3]}
}

func (t *target) matches(of series) bool {
	return t != nil && t.host.matches(of.host) && (t.port == "" || t.port == strconv.Itoa(int(of.port)))
}

// A span is the keys from first on, and before end.
type span struct{ first, end key }

func (s span) empty() bool { return s.first.compare(s.end) >= 0 }

func (s span) within(outer span) span {
	if s.first.compare(outer.first) < 0 {
		s.first = outer.first
	}
	if s.end.compare(outer.end) > 0 {
		s.end = outer.end
	}
	return s
}

// A selection is a Filter that is ready for use.
type selection struct {
	Filter
	span
	host, pkg pattern
	// target is an alternative to host: a call matches if either does. A name from a guest
	// may itself hold a colon, so HOST:PORT is tried both ways.
	target *target
}

func (l *Log) selection(f Filter) selection {
	f.Project = boundProject(f.Project)
	s := selection{Filter: f, span: span{keyOf(f.Since, 0), lastKey}, host: parsePattern(f.Host), pkg: parsePattern(f.Package)}
	s.target = parseTarget(s.host)
	if !f.Until.IsZero() {
		s.end = keyOf(f.Until, 0)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.span = s.within(span{l.expiry(), lastKey})
	return s
}

func (s selection) matches(of series) bool {
	return s.mayMatch(of) && (s.host.matches(of.host) || s.target.matches(of)) && s.pkg.matches(of.pkg)
}

// mayMatch is matches for calls whose host and package are not known.
func (s selection) mayMatch(of series) bool {
	return (s.Project == "" || s.Project == of.project) && (!s.AllowedOnly || !of.blocked) && (!s.BlockedOnly || of.blocked)
}

// query returns the part of s that the file's indexes answer, and whether that is all of it.
func (s selection) query() (q Query, complete bool) {
	q = Query{Project: s.Project, BlockedOnly: s.BlockedOnly}
	if s.host.whole && s.target == nil {
		q.Host = s.host.text
	}
	return q, !s.AllowedOnly && s.pkg == pattern{} && (s.host == pattern{} || q.Host != "")
}

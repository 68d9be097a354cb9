package protect

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Fold returns the same text for any two names that a Mac takes for one.
func Fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	return norm.NFD.String(cases.Fold().String(norm.NFD.String(strings.Map(dropIgnored, name))))
}

// dropIgnored drops the joiners and direction marks that HFS+ skips in a name.
func dropIgnored(r rune) rune {
	if 0x200c <= r && r <= 0x200f || 0x202a <= r && r <= 0x202e || 0x206a <= r && r <= 0x206f || r == 0xfeff {
		return -1
	}
	return r
}

// A place is a path that is ready to be compared.
type place struct {
	given, folded string
	// parts are the folded names.
	parts []string
	// outside counts the parts before the first dependency folder. Only its exact
	// spelling counts, since it takes protection away.
	outside int
}

func parse(rel string) place {
	at := place{given: rel, folded: Fold(rel)}
	at.parts = strings.Split(at.folded, "/")
	parent := ""
	for name := range strings.SplitSeq(rel, "/") {
		if isDependencies(parent, name, at.outside == len(at.parts)-1) {
			break
		}
		at.outside, parent = at.outside+1, name
	}
	return at
}

// parse also knows the virtual environments that the host has found.
func (p *Policy) parse(rel string) place {
	at := parse(rel)
	for _, dir := range p.virtualEnvs {
		if within(rel, dir) {
			at.outside = min(at.outside, strings.Count(dir, "/"))
		}
	}
	return at
}

func (at place) base() string     { return at.parts[len(at.parts)-1] }
func (at place) inPackages() bool { return at.outside < len(at.parts) }

// upTo returns the first n names, as they were given.
func (at place) upTo(n int) string { return strings.Join(strings.Split(at.given, "/")[:n], "/") }

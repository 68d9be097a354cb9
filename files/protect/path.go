package protect

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Fold normalizes letter case and Unicode, so that two names that a Mac treats as the same
// file are equal.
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

// A parsedPath is a path that has been folded and split for matching.
type parsedPath struct {
	original, folded string
	// parts are the folded names.
	parts []string
	// beforeDeps counts the parts before the first dependency folder. That folder's name must
	// match exactly, case included, since it removes protection.
	beforeDeps int
}

func parse(rel string) parsedPath {
	at := parsedPath{original: rel, folded: Fold(rel)}
	at.parts = strings.Split(at.folded, "/")
	parent := ""
	for name := range strings.SplitSeq(rel, "/") {
		if isDependencies(parent, name, at.beforeDeps == len(at.parts)-1) {
			break
		}
		at.beforeDeps, parent = at.beforeDeps+1, name
	}
	return at
}

// parse also knows the virtual environments that the host has found.
func (p *Policy) parse(rel string) parsedPath {
	at := parse(rel)
	for _, dir := range p.virtualEnvs {
		if within(rel, dir) {
			at.beforeDeps = min(at.beforeDeps, strings.Count(dir, "/"))
		}
	}
	return at
}

func (at parsedPath) base() string         { return at.parts[len(at.parts)-1] }
func (at parsedPath) inDependencies() bool { return at.beforeDeps < len(at.parts) }

// upTo returns the first n names, as they were given.
func (at parsedPath) upTo(n int) string {
	return strings.Join(strings.Split(at.original, "/")[:n], "/")
}

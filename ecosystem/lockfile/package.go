package lockfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/safetext"
)

// Ecosystem is a namespace of packages. The zero value is npm's.
type Ecosystem uint8

// The ecosystems.
const (
	JavaScript Ecosystem = iota
	PyPI
)

// OSV returns the name that OSV gives to e.
func (e Ecosystem) OSV() string {
	if e == PyPI {
		return "PyPI"
	}
	return "npm"
}

// Package is a release on a registry, under its real name. A name in [PyPI] is
// normalized, as by [NormalizePyPI].
type Package struct {
	Name, Version string
	Ecosystem     Ecosystem `json:",omitzero"`
	// Public marks a package whose name is in one of the user's private scopes, but which came from another registry.
	Public bool `json:",omitzero"`
}

// String returns name@version, or name==version for Python. It is safe to print.
func (p Package) String() string {
	separator := "@"
	if p.Ecosystem == PyPI {
		separator = "=="
	}
	return safetext.Line(p.Name+separator+p.Version, 300)
}

// Distinct sorts packages in place, by ecosystem, name and version, and returns each once.
func Distinct(packages []Package) []Package {
	slices.SortFunc(packages, func(a, b Package) int {
		order := cmp.Or(cmp.Compare(a.Ecosystem, b.Ecosystem), strings.Compare(a.Name, b.Name), strings.Compare(a.Version, b.Version))
		switch {
		case order != 0 || a.Public == b.Public:
			return order
		case a.Public:
			return 1
		}
		return -1
	})
	return slices.Compact(packages)
}

// NormalizePyPI returns the one spelling of a Python package's name (PEP 503):
// lower case, with a single "-" for each run of "-", "_" and ".".
func NormalizePyPI(name string) string {
	normal := make([]byte, 0, len(name))
	for _, c := range []byte(strings.ToLower(name)) {
		if c == '_' || c == '.' {
			c = '-'
		}
		if c != '-' || len(normal) == 0 || normal[len(normal)-1] != '-' {
			normal = append(normal, c)
		}
	}
	return string(normal)
}

package runtimes

import (
	"fmt"
	"slices"
	"strings"

	"deps.dev/util/semver"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// Aliases name a release by its place in the mirror's list, such as the newest. A cached
// Node keeps the aliases that it had when it was built.
const (
	aliasLatest  = "node"  // of the newest line
	aliasLTS     = "lts/*" // of the newest LTS line
	aliasDefault = "default"
)

const maxWant = 200

// A release is one version of Node.
type release struct {
	version string
	// lts is the line's code name in lower case, or "".
	lts     string
	aliases []string
}

// A want is the version of Node that a project asks for. Exactly one of its last three fields is set.
type want struct {
	text     string
	alias    string
	lts      string
	versions *semver.Constraint
}

func parseWant(text string) (want, error) {
	w := want{text: strings.TrimSpace(text)}
	lower := strings.ToLower(w.text)
	codename, isLTS := strings.CutPrefix(lower, "lts/")
	switch {
	case len(lower) > maxWant:
	case lower == "":
		w.alias = aliasDefault
	case lower == aliasLTS, lower == "lts":
		w.alias = aliasLTS
	case lower == aliasLatest, lower == "latest", lower == "current", lower == "stable":
		w.alias = aliasLatest
	case isLTS:
		w.lts = codename
	default:
		if versions, err := semver.NPM.ParseConstraint(lower); err == nil {
			w.versions = versions
		}
	}
	if w.alias == "" && w.lts == "" && w.versions == nil {
		err := fmt.Errorf("%q is not a version of Node", safetext.Line(text, maxWant))
		return w, hint.Wrap(err, "write a version (22, 20.11.1), a range (>=20), lts/* or lts/NAME")
	}
	return w, nil
}

// IsNodeWant reports whether text is a value for [NodeOptions.Want].
func IsNodeWant(text string) bool {
	_, err := parseWant(text)
	return err == nil
}

// IsRange reports whether text is a version, or an npm range of versions.
func IsRange(text string) bool {
	if text == "" || len(text) > maxWant {
		return false
	}
	_, err := semver.NPM.ParseConstraint(text)
	return err == nil
}

func (w want) String() string {
	if w.text == "" {
		return "the current LTS of Node"
	}
	return "Node " + safetext.Line(w.text, maxWant)
}

func (w want) fits(r release) bool {
	switch {
	case w.alias != "":
		return slices.Contains(r.aliases, w.alias)
	case w.lts != "":
		return r.lts == w.lts
	}
	return w.versions.Match(r.version)
}

// pick returns the newest release that fits. An LTS one wins, since an open
// range such as ">=18" is no request for the newest features.
func (w want) pick(releases []release) (release, bool) {
	fitting := slices.DeleteFunc(slices.Clone(releases), func(r release) bool { return !w.fits(r) })
	if len(fitting) == 0 {
		return release{}, false
	}
	return slices.MaxFunc(fitting, func(a, b release) int {
		switch {
		case w.alias != "" || (a.lts == "") == (b.lts == ""):
			return byVersion(a, b)
		case a.lts == "":
			return -1
		}
		return 1
	}), true
}

func byVersion(a, b release) int { return semver.NPM.Compare(a.version, b.version) }

package osv

import (
	"strings"

	"deps.dev/util/semver"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// Versions returns the rules for an ecosystem's versions: SemVer, or PEP 440.
func Versions(ecosystem lockfile.Ecosystem) semver.System {
	if ecosystem == lockfile.PyPI {
		return semver.PyPI
	}
	return semver.NPM
}

// publicVersion drops the "+cpu" that marks another build of a Python release,
// since advisories list only the release.
func publicVersion(p lockfile.Package) string {
	if p.Ecosystem != lockfile.PyPI {
		return p.Version
	}
	version, _, _ := strings.Cut(p.Version, "+")
	return version
}

// IsVersionOf reports whether version is p's. In Python, 1.0 and 1.0.0 are the same.
func IsVersionOf(p lockfile.Package, version string) bool {
	if p.Ecosystem != lockfile.PyPI || version == p.Version {
		return version == p.Version
	}
	_, err := semver.PyPI.Parse(version)
	return err == nil && semver.PyPI.Compare(publicVersion(p), version) == 0
}

// Later is [LaterIn] for npm's versions.
func Later(a, b string) string { return LaterIn(lockfile.JavaScript, a, b) }

// LaterIn returns the later of two versions, of which either may be empty.
func LaterIn(ecosystem lockfile.Ecosystem, a, b string) string {
	if a == "" || (b != "" && Versions(ecosystem).Compare(a, b) < 0) {
		return b
	}
	return a
}

// compare puts "0" below every version, prereleases of 0.0.0 included.
func compare(ecosystem lockfile.Ecosystem, a, b string) int {
	if a == "0" || b == "0" {
		return strings.Compare(strings.TrimPrefix(a, "0"), strings.TrimPrefix(b, "0"))
	}
	return Versions(ecosystem).Compare(a, b)
}

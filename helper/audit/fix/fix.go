// Package fix works out which upgrades end an audit's findings, and edits
// package.json for them. Start with [Open], and [Project.Upgrades].
package fix

import (
	"slices"

	"deps.dev/util/semver"

	"github.com/fend-dev/fend/helper/audit"
	"github.com/fend-dev/fend/helper/audit/lockfile"
	"github.com/fend-dev/fend/helper/audit/osv"
)

// Upgrade is what can be done about one affected release.
type Upgrade struct {
	Package lockfile.Package
	// To ends every finding that has a fix. It is empty where there is none.
	To string
	// Direct means that a package.json asks for the release. Else it takes an override.
	Direct bool
	// Breaking means that a dependent would get a version that need not be compatible.
	Breaking, Prerelease bool
}

// Upgrades returns one for each release among findings, which are grouped by release.
func (p *Project) Upgrades(findings []audit.Finding) []Upgrade {
	var upgrades []Upgrade
	hopeless := map[lockfile.Package]bool{}
	for i, f := range findings {
		if i == 0 || findings[i-1].Package != f.Package {
			upgrades = append(upgrades, Upgrade{Package: f.Package})
		}
		u := &upgrades[len(upgrades)-1]
		u.To = osv.Later(u.To, f.Fixed)
		// Nothing says that a later version of it is any better.
		hopeless[f.Package] = hopeless[f.Package] || (f.Severity == audit.Malware && f.Fixed == "")
	}
	for i := range upgrades {
		u := &upgrades[i]
		to, err := semver.NPM.Parse(u.To)
		if err != nil || u.To == "" || hopeless[u.Package] {
			u.To = ""
			continue
		}
		u.Direct = slices.ContainsFunc(p.dependencies[u.Package.Name], func(d dependency) bool { return p.lockedAs(d) == u.Package.Version })
		u.Prerelease, u.Breaking = to.IsPrerelease(), !compatible(u.Package.Version, u.To)
		if !u.Direct && !p.scopesOverrides() {
			u.Breaking = u.Breaking || slices.ContainsFunc(p.versions[u.Package.Name], func(v string) bool { return !compatible(v, u.To) })
		}
	}
	return upgrades
}

// lockedAs returns the version that d most likely has: the latest that fits.
func (p *Project) lockedAs(d dependency) (locked string) {
	for _, version := range p.versions[d.name] {
		if allows(d.wanted, version) {
			locked = osv.Later(locked, version)
		}
	}
	return locked
}

// allows takes a tag, such as "latest", to allow anything.
func allows(wanted, version string) bool {
	constraint, err := semver.NPM.ParseConstraint(wanted)
	return err != nil || constraint.Match(version)
}

// compatible reports whether two versions agree up to their first number that is not 0.
func compatible(a, b string) bool { return releaseLine(a) == releaseLine(b) }

func releaseLine(version string) string {
	for i, c := range version {
		if c == '-' || c == '+' || (c == '.' && version[:i] != "0" && version[:i] != "0.0") {
			return version[:i]
		}
	}
	return version
}

// scopesOverrides reports whether an override can be for some versions of a name.
func (p *Project) scopesOverrides() bool {
	return p.Manager == lockfile.Npm || p.Manager == lockfile.Pnpm
}

// Command returns the command line that updates the lockfile, and runs no script.
func (p *Project) Command() []string {
	return append([]string{p.Manager.Program(), "install"}, map[lockfile.Manager][]string{
		lockfile.Npm:  {"--package-lock-only", "--ignore-scripts", "--no-audit", "--no-fund"},
		lockfile.Pnpm: {"--lockfile-only", "--no-frozen-lockfile", "--ignore-scripts", "--ignore-pnpmfile"},
		// It cannot update the lockfile without installing.
		lockfile.Yarn:  {"--ignore-scripts", "--non-interactive"},
		lockfile.Berry: {"--mode=update-lockfile"},
		lockfile.Bun:   {"--lockfile-only", "--ignore-scripts"},
	}[p.Manager]...)
}

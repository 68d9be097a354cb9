// Package fix works out which upgrades resolve an audit's findings, and edits package.json
// for them. Start at [Open] and [Project.Upgrades]. A [Journal] applies the edits, and can
// undo them.
package fix

import (
	"deps.dev/util/semver"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// Upgrade is what can be done about one affected release.
type Upgrade struct {
	Package lockfile.Package
	// To is the version that resolves every finding that has a fix. It is empty if there is none.
	To string
	// Direct means that a package.json asks for the release. Otherwise the upgrade needs an override.
	Direct bool
	// Breaking means that a dependent would get a version that need not be compatible.
	Breaking, Prerelease bool
}

// Upgrades returns one for each release among findings, which are grouped by release.
func (p *Project) Upgrades(findings []audit.Finding) []Upgrade {
	var upgrades []Upgrade
	unfixable := map[lockfile.Package]bool{}
	for i, f := range findings {
		if i == 0 || findings[i-1].Package != f.Package {
			upgrades = append(upgrades, Upgrade{Package: f.Package})
		}
		u := &upgrades[len(upgrades)-1]
		u.To = osv.Later(u.To, f.Fixed)
		// Malware without a fixed version is not upgraded: a later version may be malware too.
		unfixable[f.Package] = unfixable[f.Package] || (f.Severity == audit.Malware && f.Fixed == "")
	}
	direct, lines := map[lockfile.Package]bool{}, map[string]map[string]bool{}
	for i := range upgrades {
		u := &upgrades[i]
		to, err := semver.NPM.Parse(u.To)
		if err != nil || u.To == "" || unfixable[u.Package] {
			u.To = ""
			continue
		}
		name := u.Package.Name
		if lines[name] == nil { // once for a name, which may have many versions
			lines[name] = map[string]bool{releaseLine(u.Package.Version): true}
			for _, version := range p.versions[name] {
				lines[name][releaseLine(version)] = true
			}
			for _, d := range p.dependencies[name] {
				direct[lockfile.Package{Name: name, Version: p.latest(name, d.wanted)}] = true
			}
		}
		u.Direct, u.Prerelease = direct[u.Package], to.IsPrerelease()
		// An override that applies to every copy also changes the copies of other major versions.
		u.Breaking = releaseLine(u.Package.Version) != releaseLine(u.To) || (!u.Direct && !p.Manager.ScopesOverrides() && len(lines[name]) > 1)
	}
	return upgrades
}

// anyVersion is a tag and not a range, so it allows prereleases too.
const anyVersion = "latest"

// latest returns the highest locked version that fits wanted, which is the one that a
// dependency most likely has. Results are cached, since each workspace and each upgrade asks
// again.
func (p *Project) latest(name, wanted string) string {
	question := [2]string{name, wanted}
	found, known := p.latestCache[question]
	if !known {
		for _, version := range p.versions[name] {
			if allows(wanted, version) {
				found = osv.Later(found, version)
			}
		}
		p.latestCache[question] = found
	}
	return found
}

// allows takes a tag, such as "latest", to allow anything.
func allows(wanted, version string) bool {
	constraint, err := semver.NPM.ParseConstraint(wanted)
	return err != nil || constraint.Match(version)
}

// releaseLine returns the part that compatible versions share, up to the first number that
// is not 0: "1" for 1.2.3, and "0.2" for 0.2.3.
func releaseLine(version string) string {
	for i, c := range version {
		if c == '-' || c == '+' || (c == '.' && version[:i] != "0" && version[:i] != "0.0") {
			return version[:i]
		}
	}
	return version
}

// Command returns the command line that updates the lockfile, and runs no script.
func (p *Project) Command() []string { return p.Manager.UpdateCommand() }

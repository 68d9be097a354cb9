package optional

import (
	"regexp"
	"slices"
	"strings"

	"deps.dev/util/semver"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

const maxNameLength, maxSpecLength = 214, 300

// A name becomes a path in a registry and in the project, so these patterns are stricter than npm's.
var (
	plainName    = regexp.MustCompile(`^(@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*$`)
	plainVersion = regexp.MustCompile(`^\d{1,16}\.\d{1,16}\.\d{1,16}([-+][0-9A-Za-z.+-]{1,128})?$`)
)

func isName(name string) bool {
	return len(name) <= maxNameLength && plainName.MatchString(name) && !strings.EqualFold(name, modules)
}

// dependenciesIn returns the valid entries of a section of a package.json.
func dependenciesIn(section any) map[string]string {
	entries, _ := section.(map[string]any)
	dependencies := map[string]string{}
	for name, value := range entries {
		if spec, ok := value.(string); ok && isName(name) && len(spec) <= maxSpecLength {
			dependencies[name] = spec
		}
	}
	return dependencies
}

// A Pin is a release, with what the lockfile says about it.
type Pin struct {
	lockfile.Package
	lockfile.Detail
}

// maxCandidates bounds the locked versions of one name that are compared with a range.
const maxCandidates = 100

// pin returns the release that a dependency resolves to, given its folder name and its spec.
// It reports false if the dependency is not from a registry, or if its version is unknown.
func pin(locked []lockfile.File, folder, spec string) (Pin, bool) {
	if strings.HasPrefix(spec, "catalog:") {
		spec = "*"
	}
	name, wanted, ok := lockfile.Unalias(folder, spec)
	if !ok || !isName(name) {
		return Pin{}, false
	}
	candidates := lockedVersions(locked, name)
	constraint, err := semver.NPM.ParseConstraint(wanted)
	for _, candidate := range candidates {
		if err == nil && constraint.Match(candidate.Version) {
			return candidate, true
		}
	}
	// npm leaves other platforms out of a lockfile that it makes from node_modules.
	if exact := strings.TrimLeft(wanted, "=v"); plainVersion.MatchString(exact) {
		return Pin{Package: lockfile.Package{Name: name, Version: exact}}, true
	}
	if len(candidates) > 0 { // a tag, or an override
		return candidates[0], true
	}
	return Pin{}, false
}

// lockedVersions returns the highest first.
func lockedVersions(locked []lockfile.File, name string) (pins []Pin) {
	for _, file := range locked {
		first, _ := slices.BinarySearchFunc(file.Packages, name, func(p lockfile.Package, name string) int { return strings.Compare(p.Name, name) })
		for _, p := range file.Packages[first:min(first+maxCandidates, len(file.Packages))] {
			if p.Name == name && plainVersion.MatchString(p.Version) {
				pins = append(pins, Pin{p, file.Details[p]})
			}
		}
	}
	slices.SortStableFunc(pins, func(a, b Pin) int { return semver.NPM.Compare(b.Version, a.Version) })
	return pins
}

package packument

import (
	"slices"

	"deps.dev/util/semver"
)

// Latest is the tag that a package manager takes when it is given no version.
const Latest = "latest"

// An Index is what a package manager chooses from.
type Index struct {
	Versions []string
	Tags     map[string]string
}

// Without returns the index without some versions. A tag that loses its version is dropped,
// except that [Latest] moves to the highest stable version below it.
func (x Index) Without(removed func(version string) bool) Index {
	kept := Index{Versions: slices.DeleteFunc(slices.Clone(x.Versions), removed), Tags: map[string]string{}}
	for tag, version := range x.Tags {
		if !removed(version) {
			kept.Tags[tag] = version
		} else if tag == Latest {
			if earlier := kept.before(version); earlier != "" {
				kept.Tags[tag] = earlier
			}
		}
	}
	return kept
}

// before returns the highest stable version below limit. If there is none, and
// limit is itself a prerelease, it returns the highest prerelease below it.
func (x Index) before(limit string) string {
	top, err := semver.NPM.Parse(limit)
	if err != nil {
		return ""
	}
	found := x.highest(func(v *semver.Version) bool { return !v.IsPrerelease() && v.Compare(top) < 0 })
	if found == "" && top.IsPrerelease() {
		found = x.highest(func(v *semver.Version) bool { return v.Compare(top) < 0 })
	}
	return found
}

func (x Index) highest(fits func(*semver.Version) bool) (found string) {
	var best *semver.Version
	for _, text := range x.Versions {
		if v, err := semver.NPM.Parse(text); err == nil && fits(v) && (best == nil || v.Compare(best) > 0) {
			best, found = v, text
		}
	}
	return found
}

// Pick returns the version that a package manager chooses for a tag or a range, or "".
func (x Index) Pick(wanted string) string {
	if version, isTag := x.Tags[wanted]; isTag {
		return version
	}
	constraint, err := semver.NPM.ParseConstraint(wanted)
	if err != nil {
		return ""
	}
	if latest := x.Tags[Latest]; latest != "" && constraint.Match(latest) {
		return latest
	}
	return x.highest(constraint.MatchVersion)
}

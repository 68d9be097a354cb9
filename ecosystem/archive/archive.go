// Package archive tells which release a downloaded file is: an npm tarball, or a
// wheel or source archive of Python's. Start with [FromPath], and use [FromContent]
// for a tarball whose name does not say.
package archive

import (
	"path"
	"regexp"
	"strings"
)

// A Release is one version of a package, as an archive names it. It is hostile input. The
// zero Release stands for an archive that could not be identified.
type Release struct {
	Name, Version string
	Python        bool
}

const npmVersion = `\d+\.\d+\.\d+[0-9A-Za-z.+-]*`

var (
	isNpmVersion = regexp.MustCompile(`^` + npmVersion + `$`)
	// Some registries repeat the scope in the file's name.
	npmTarball = regexp.MustCompile(`/((?:@[^/]+/)?([^/]+))/-/(?:@[^/]+/)?([^/]+)\.tgz$`)
	// GitHub's registry has download/@SCOPE/NAME/VERSION/DIGEST.
	githubTarball = regexp.MustCompile(`/download/(@[^/]+/[^/]+)/(` + npmVersion + `)/[^/]+$`)
	// Others put the scope and the name in any folder above the file.
	scopedTarball = regexp.MustCompile(`/(@[^/]+/([^/]+))/(?:.*/)?([^/]+)\.tgz$`)

	// A wheel is NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl, where no part has a hyphen.
	wheel = regexp.MustCompile(`(?i)^([\w.]+)-v?(\d[^-]*)(?:-\d[^-]*)?(?:-[^-]+){3}\.whl$`)
	// Older source archives keep the hyphens of the name, so the version is what fits PEP 440 at the end.
	sourceArchive = regexp.MustCompile(`(?i)^([\w.-]+)-v?((?:\d+!)?\d+(?:\.\d+)*` +
		`(?:[._-]?(?:a|b|c|rc|alpha|beta|pre|preview|post|rev|r|dev)[._-]?\d*)*(?:\+[\w.]+)?)` + sourceSuffix)
	isPythonArchive = regexp.MustCompile(`(?i)\.whl$|` + sourceSuffix)
)

// sourceSuffix has the kinds of source archive that pip unpacks.
const sourceSuffix = `\.(?:zip|tgz|tbz|txz|tlz|tar(?:\.(?:gz|bz2|xz|lz|lzma))?)$`

// FromPath identifies a wheel, or a tarball in npm's usual layout, by its decoded
// URL path. These two shapes mean the same on any host.
func FromPath(urlPath string) (Release, bool) {
	if m := wheel.FindStringSubmatch(path.Base(urlPath)); m != nil {
		// A wheel's name has "_" for each "-" of the version.
		return Release{Name: m[1], Version: strings.ReplaceAll(m[2], "_", "-"), Python: true}, true
	}
	return namedTarball(npmTarball, urlPath)
}

// InRegistry is [FromPath] for a path in an npm registry, which has more layouts.
func InRegistry(urlPath string) (Release, bool) {
	if release, ok := FromPath(urlPath); ok {
		return release, true
	}
	if m := githubTarball.FindStringSubmatch(urlPath); m != nil {
		return Release{Name: m[1], Version: m[2]}, true
	}
	return namedTarball(scopedTarball, urlPath)
}

// InIndex is [FromPath] for a path on the host of a Python index, which also has source archives.
func InIndex(urlPath string) (Release, bool) {
	if release, ok := FromPath(urlPath); ok {
		return release, true
	}
	if m := sourceArchive.FindStringSubmatch(path.Base(urlPath)); m != nil {
		return Release{Name: m[1], Version: m[2], Python: true}, true
	}
	return Release{}, false
}

// IsPythonArchive reports whether a path ends like a file that pip would install.
func IsPythonArchive(urlPath string) bool { return isPythonArchive.MatchString(urlPath) }

// namedTarball takes a pattern whose groups are the package, its name without the scope, and the file.
func namedTarball(pattern *regexp.Regexp, urlPath string) (Release, bool) {
	m := pattern.FindStringSubmatch(urlPath)
	if m == nil {
		return Release{}, false
	}
	version, named := strings.CutPrefix(m[3], m[2]+"-")
	if !named || !isNpmVersion.MatchString(version) {
		return Release{}, false
	}
	return Release{Name: m[1], Version: version}, true
}

// Certain reports whether a file's name can mean only this release. In
// NAME-1.0.0-abc.tgz, "abc" may be a prerelease, or a digest that a mirror has added.
func (r Release) Certain() bool { return r.Python || !strings.ContainsAny(r.Version, "-+") }

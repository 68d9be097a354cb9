// Package age withholds releases that are too young from one command, by taking
// them out of the metadata that a registry sends. Most hijacked releases are
// removed within hours, long before an advisory names them.
//
// Set up a [Filter], pass metadata through [Filter.Metadata] and tarballs by
// [Filter.Tarball], and at the end ask [Filter.Notices] what to tell the user.
package age

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/packument"
	"github.com/fend-dev/fend/internal/facts"
)

// A release's siblings are the packages that it pins to an exact version, such as esbuild's
// platform binaries. A sibling published up to siblingDelay after an allowed release is
// allowed too. Binaries are often half an hour late, and a package manager that cannot find
// an optional one skips it silently.
const siblingDelay = 3 * time.Hour

// maxRemembered bounds the versions, of all packages, that a guest can make a filter keep.
const maxRemembered = 1_000_000

// maxReleaseLength bounds a name and version from a tarball's URL that a filter keeps.
const maxReleaseLength = 500

// A Filter is safe for concurrent use. Set its exported fields first.
type Filter struct {
	// Min is how old a release must be.
	Min time.Duration
	// Exclude has names, and scopes such as "@acme/*", that are never withheld.
	Exclude []string
	// IsPrivate, unless nil, reports whether the metadata at a URL is of one of the user's
	// own packages. Such metadata passes unread.
	IsPrivate func(name, url string) bool
	// Project has the lockfiles whose releases are never withheld. It may be nil.
	Project *Project

	// buffered counts the bytes of metadata that are in memory.
	buffered atomic.Int64

	mu         sync.Mutex
	remembered int
	// checked has the packages whose whole metadata has passed the filter.
	checked map[string]bool
	// packages has the result for each package from which a release was withheld.
	packages map[string]*packageResult
	// pinnedUntil has the releases that an allowed release pins. Each is allowed too, if it
	// was published by the given time.
	pinnedUntil map[lockfile.Package]time.Time
	// fullTimes saves a second download of a package's full metadata.
	fullTimes map[revision]map[string]time.Time
	// downloaded has the tarballs that were let through.
	downloaded map[lockfile.Package]bool
	// failures has why the age of a package's releases could not be told.
	failures map[string]error
}

// packageResult is the outcome for one package.
type packageResult struct {
	all, kept packument.Index
	withheld  map[string]youngRelease
	// refused is a withheld version that the command asked for directly.
	refused string
}

type youngRelease struct {
	// published is by the host's clock.
	published   time.Time
	forPlatform bool
}

func (p *packageResult) withholds(version string) bool {
	_, found := p.withheld[version]
	return found
}

func scopeOf(name string) string {
	if scope, _, scoped := strings.Cut(name, "/"); scoped {
		return scope
	}
	return ""
}

func (f *Filter) excludes(name string) bool {
	return slices.Contains(f.Exclude, name) || slices.Contains(f.Exclude, scopeOf(name)+"/*")
}

// decide returns what is withheld of a package, or nil. times has when its recent
// versions were published, and now is the time by the same clock.
func (f *Filter) decide(name string, doc *packument.Document, times map[string]time.Time, now time.Time) *packageResult {
	cutoff := now.Add(-f.Min)
	manifests := doc.Manifests(func(version string) bool { return !times[version].IsZero() })
	exempt := map[string]bool{}
	for version := range manifests {
		exempt[version] = f.excludes(name) || f.Project.isLocked(lockfile.Package{Name: name, Version: version})
	}
	p := &packageResult{all: doc.Index(), withheld: map[string]youngRelease{}}

	// Decide and record under one lock. A release and its sibling may be decided
	// concurrently, and the second must see the first.
	f.mu.Lock()
	defer f.mu.Unlock()
	for version, manifest := range manifests {
		published, pins := times[version], manifest.Pins
		young := published.After(cutoff)
		if young {
			// If a young release is exempt, only its siblings share the exemption: its optional
			// pins, and those with the same version.
			pins = slices.DeleteFunc(pins, func(pin packument.Pin) bool { return !pin.Optional && pin.Version != version })
		}
		pinned := !published.After(f.pinnedUntil[lockfile.Package{Name: name, Version: version}])
		if !exempt[version] && !pinned && (young || slices.ContainsFunc(pins, f.withholdsPin)) {
			p.withheld[version] = youngRelease{time.Now().Add(published.Sub(now)), manifest.ForPlatform}
		} else {
			f.rememberPins(pins, published.Add(siblingDelay))
		}
	}
	earlier := f.remove(name)
	if len(p.withheld) == 0 {
		return nil
	}
	p.kept = p.all.Without(p.withholds)
	// Note the pins of the new latest version. The filter did not choose those versions, so
	// no notice should name them.
	latest := p.kept.Tags[packument.Latest]
	f.rememberPins(doc.Manifests(func(version string) bool { return version == latest })[latest].Pins, time.Time{})
	if earlier != nil && p.withholds(earlier.refused) {
		p.refused = earlier.refused
	}
	if f.reserve(len(p.all.Versions)) {
		set(&f.packages, name, p)
	}
	return p
}

// withholdsPin reports whether the command has already been told that the pinned
// release does not exist. The caller holds mu.
func (f *Filter) withholdsPin(pin packument.Pin) bool {
	p := f.packages[pin.Name]
	return p != nil && p.withholds(pin.Version)
}

// rememberPins allows the pinned releases that were published by until. The caller holds mu.
func (f *Filter) rememberPins(pins []packument.Pin, until time.Time) {
	for _, pin := range pins {
		release := lockfile.Package{Name: pin.Name, Version: pin.Version}
		if earlier, known := f.pinnedUntil[release]; known && until.After(earlier) || !known && f.reserve(1) {
			set(&f.pinnedUntil, release, until)
		}
	}
}

// reserve counts n more versions, if they fit. The caller holds mu.
func (f *Filter) reserve(n int) bool {
	if f.remembered+n > maxRemembered {
		return false
	}
	f.remembered += n
	return true
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// forget drops the result of a package that has no young release any more.
func (f *Filter) forget(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remove(name)
}

// remove returns the package's outcome, or nil. The caller holds mu.
func (f *Filter) remove(name string) *packageResult {
	p := f.packages[name]
	if p != nil {
		f.remembered -= len(p.all.Versions)
		delete(f.packages, name)
	}
	return p
}

// NeedsMetadata reports whether the package's metadata must pass [Filter.Metadata] before
// [Filter.Tarball] can judge the tarball at urlPath. A dependency's shrinkwrap or a URL names a
// tarball directly, so the package manager never asks for the metadata. An install from the
// project's lockfile needs none.
func (f *Filter) NeedsMetadata(name, version, urlPath string) bool {
	f.mu.Lock()
	checked := f.checked[name]
	f.mu.Unlock()
	release := lockfile.Package{Name: name, Version: version}
	if checked || f.excludes(name) || f.Project.isLocked(release) || f.Project.locksURL(urlPath) {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// The filter did not choose this version, so no notice should say that it did.
	if len(name)+len(version) < maxReleaseLength {
		f.rememberPins([]packument.Pin{{Name: name, Version: version}}, time.Time{})
	}
	return true
}

// Tarball refuses a release that the command's metadata has shown to be too young.
func (f *Filter) Tarball(name, version string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.packages[name]; p != nil && p.withholds(version) && time.Since(p.withheld[version].published) < f.Min {
		p.refused = version
		return facts.Error(f.tooYoung(name, version, p))
	}
	if release := (lockfile.Package{Name: name, Version: version}); !f.downloaded[release] && len(name)+len(version) < maxReleaseLength && f.reserve(1) {
		set(&f.downloaded, release, true)
	}
	return nil
}

// refuse records that the command asked for a withheld version, and returns the reason to give it.
func (f *Filter) refuse(name, version string, p *packageResult) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !p.withholds(version) {
		version = slices.Max(slices.Collect(maps.Keys(p.withheld)))
	}
	p.refused = version
	return facts.Error(f.tooYoung(name, version, p))
}

// Active reports whether anything has been withheld so far.
func (f *Filter) Active() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.packages) > 0
}

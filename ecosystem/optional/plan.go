package optional

import (
	"fmt"
	"maps"
	"path"
	"slices"
)

// These bound what a sandbox can make the host fetch and write.
const (
	// MaxReleases is how many releases one install may ask the registries about.
	MaxReleases   = 200
	maxPlacements = 1000
	maxParts      = 100
)

// ErrTooMany means that a project exceeds those limits.
var ErrTooMany = fmt.Errorf("the project asks for more than %d of them, or in more than %d places", MaxReleases, maxPlacements)

// A Placement is the content of one package folder. Its first part is the package
// itself, and the rest are its dependencies, in its own node_modules.
type Placement []Part

// A Part is a release, and its folder relative to that of the [Placement].
type Part struct {
	Dir string
	*Release
}

// Plan returns what belongs at each path of the project, and an error for each want that cannot be met.
func (s Sides) Plan(wants []Want, lookUp func(Pin) (*Release, error)) (map[string]Placement, []error) {
	p := planner{Sides: s, lookUp: lookUp, placements: map[string]Placement{}}
	var failures []error
	for queue := slices.Clone(wants); len(queue) > 0; queue = queue[1:] {
		if len(p.placements) >= maxPlacements {
			return p.placements, append(failures, ErrTooMany)
		}
		w, at := queue[0], path.Join(queue[0].Into, queue[0].Folder)
		if p.placements[at] != nil {
			continue
		}
		release, err := lookUp(w.Pin)
		if err == nil && s.hostOnly(w.Folder, release.Platforms) {
			b := bundle{want: w, parts: Placement{{".", release}}}
			if err = p.addDependencies(&b, b.parts[0]); err == nil {
				p.placements[at], queue = b.parts, append(queue, b.siblings...)
			}
		}
		if err != nil {
			failures = append(failures, err)
		}
	}
	return p.placements, failures
}

type planner struct {
	Sides
	lookUp     func(Pin) (*Release, error)
	placements map[string]Placement
}

// A bundle is a [Placement] that is still being built.
type bundle struct {
	want  Want
	parts Placement
	// siblings are builds for the host that the package needs beside it. sharp's addon has
	// ../../sharp-libvips-darwin-arm64/lib as its rpath.
	siblings []Want
}

func (p planner) addDependencies(b *bundle, of Part) error {
	first := len(b.parts)
	for _, folder := range slices.Sorted(maps.Keys(of.Dependencies)) {
		isOptional := slices.Contains(of.Optional, folder)
		pinned, ok := pin(b.want.locked, folder, of.Dependencies[folder])
		switch {
		case isOptional && (!ok || !p.Host.fits(pinned.Platforms) || !p.Host.fits(platformsInName(folder))):
			continue
		case !ok:
			return fmt.Errorf("%v needs %s, and no lockfile has a version of that from a registry", of.Package, folder)
		case b.supplies(of.Dir, folder, pinned):
			continue
		case len(b.parts) >= maxParts:
			return fmt.Errorf("%v needs more than %d other packages", b.want.Package, maxParts)
		}
		release, err := p.lookUp(pinned)
		switch {
		case err != nil:
			return err
		case of.Dir == "." && p.hostOnly(folder, release.Platforms):
			b.siblings = append(b.siblings, Want{Pin: pinned, Into: b.want.Into, Folder: folder, locked: b.want.locked})
		case !isOptional || p.Host.fits(release.Platforms):
			b.parts = append(b.parts, Part{path.Join(of.Dir, modules, folder), release})
		}
	}
	for _, part := range slices.Clone(b.parts[first:]) {
		if err := p.addDependencies(b, part); err != nil {
			return err
		}
	}
	return nil
}

// supplies reports whether Node, looking for folder from dir, would find that release in the bundle.
func (b *bundle) supplies(dir, folder string, wanted Pin) bool {
	for above := range upward(dir) {
		if i := slices.IndexFunc(b.parts, func(part Part) bool { return part.Dir == path.Join(above, modules, folder) }); i >= 0 {
			return b.parts[i].Package == wanted.Package
		}
	}
	return folder == b.want.Folder && wanted.Package == b.want.Package
}

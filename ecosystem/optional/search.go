package optional

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// A Search looks for what the host lacks in one project.
type Search struct {
	Sides
	// Locked returns the lockfiles that apply in a folder of the project, if there are any.
	Locked func(dir string) []lockfile.File
	// Omitted says that the install was told to leave out optional dependencies.
	Omitted bool
}

// A Want is an optional dependency that may be for the host alone. The registry's metadata decides whether it is.
type Want struct {
	Pin
	// Folder is its name in Into, the node_modules of the package that asks for it.
	Into, Folder string

	locked []lockfile.File
}

// Wants returns the optional dependencies that the installed packages declare, in a stable
// order. folders are the outermost node_modules folders, relative to root and with slashes.
func (s Search) Wants(root *os.Root, folders []string) ([]Want, error) {
	t, err := readTree(root, folders, s.Sandbox)
	if err != nil {
		return nil, err
	}
	var wants []Want
	lockfiles := map[string][]lockfile.File{}
	for _, d := range t.dependents {
		if s.optionalOmitted(t, d) {
			continue
		}
		for _, folder := range slices.Sorted(maps.Keys(d.optional)) {
			guess := platformsInName(folder)
			if !s.Host.fits(guess) || t.present[path.Join(d.into, folder)] == fs.ModeDir {
				continue
			}
			home, _, _ := strings.Cut(d.into, modules)
			locked, read := lockfiles[home]
			if !read {
				locked = s.Locked(path.Clean(home))
				lockfiles[home] = locked
			}
			p, ok := pin(locked, folder, d.optional[folder])
			switch {
			case !ok:
			case !p.Platforms.IsZero() && !s.hostOnly(folder, p.Platforms):
			case p.Platforms.IsZero() && s.Sandbox.fits(guess) && t.resolves(d.dir, folder):
			default:
				wants = append(wants, Want{Pin: p, Into: d.into, Folder: folder, locked: locked})
			}
		}
	}
	return wants, nil
}

// optionalOmitted reports whether the sandbox has none of d's optional dependencies, although one
// fits it. That means that omit=optional is set, in whichever package manager's settings.
func (s Search) optionalOmitted(t *tree, d dependent) bool {
	expected := s.Omitted
	for folder := range d.optional {
		if t.resolves(d.dir, folder) {
			return false
		}
		guess := platformsInName(folder)
		expected = expected || len(guess.OS) > 0 && len(guess.CPU) > 0 && s.Sandbox.fits(guess)
	}
	return expected
}

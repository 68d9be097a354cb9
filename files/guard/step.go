package guard

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/project"
)

const maxLockfile = 32 << 20

// ownScripts are those of a project's scripts that an install runs.
var ownScripts = []string{"prepare", "postinstall", "install", "preinstall"}

// manifest returns the package.json that npm would use, and its folder. One that
// cannot be read is empty.
func (g *Guard) manifest() (dir string, manifest project.Manifest) {
	for dir = g.cmd.Subdir; ; dir = path.Dir(dir) {
		if manifest, err := project.ReadManifest(g.cmd.Root, path.Join(dir, "package.json")); !errors.Is(err, fs.ErrNotExist) || dir == "." {
			return dir, manifest
		}
	}
}

// manager is the package manager that the user has typed.
func (g *Guard) manager() string {
	if name := g.cmd.Argv[0]; slices.Contains([]string{"pnpm", "yarn", "bun"}, name) {
		return name
	}
	return "npm"
}

// installRemedy names the one step that may have been refused, so that the rest
// of the install's code need not be given the same. It is "" if it finds none.
func (g *Guard) installRemedy(lifted []string, writes, succeeded bool) string {
	dir, manifest := g.manifest()
	order := ownScripts
	if !writes { // as a generator does that reads .env
		order = slices.Concat(ownScripts[1:], ownScripts[:1])
	}
	if i := slices.IndexFunc(order, func(name string) bool { return manifest.Text("scripts", name) != "" }); i >= 0 {
		var flags []string
		if writes { // to run a script is no install, so it reads secrets unasked
			flags = g.flags(lifted, false)
		}
		return "if this project's " + order[i] + " script needs that, run it alone: `" + g.fend(flags, g.manager()+" run "+order[i]) + "`"
	}
	packages := g.packagesWithScripts(dir)
	if !succeeded || len(packages) == 0 {
		return ""
	}
	if len(packages) == 1 {
		return "if you trust " + packages[0] + " with that, run its script alone: `" + g.fend(g.flags(lifted, false), "npm rebuild "+packages[0]) + "`"
	}
	return "if you trust the package that tried (" + listed(packages, 5) + "), run its script alone: `" + g.fend(g.flags(lifted, false), "npm rebuild PACKAGE") + "`"
}

// packagesWithScripts goes by npm's own record of what it has installed.
func (g *Guard) packagesWithScripts(dir string) []string {
	var lock struct {
		Packages map[string]struct {
			HasInstallScript bool
			Name             string
		}
	}
	content, _ := project.ReadFile(g.cmd.Root, path.Join(dir, protect.Packages, ".package-lock.json"), maxLockfile)
	_ = json.Unmarshal(content, &lock) // what it cannot read is not there
	names := map[string]bool{}
	for place, p := range lock.Packages {
		name := cmp.Or(p.Name, path.Base(place))
		if i := strings.LastIndex(place, protect.Packages+"/"); i >= 0 {
			name = place[i+len(protect.Packages)+1:]
		}
		if p.HasInstallScript && name == install.Quote(name) && name == shown(name) && !strings.HasPrefix(name, "-") {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (g *Guard) exists(rel string) bool {
	root, err := os.OpenRoot(g.cmd.Root)
	if err != nil {
		return false
	}
	defer root.Close()
	_, err = root.Lstat(rel)
	return err == nil
}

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

	"github.com/fend-dev/fend/ecosystem/programs"

	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/project"
)

const maxLockfile = 32 << 20

// installScripts are those of a project's scripts that an install runs.
var installScripts = []string{"prepare", "postinstall", "install", "preinstall"}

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
	if name := g.cmd.Argv[0]; programs.IsJavaScriptManager(name) {
		return name
	}
	return "npm"
}

// installRemedy finds the script that was probably refused. Run alone, it gets the permission,
// and the rest of the install's code does not.
func (g *Guard) installRemedy(toAllow []string, writes, succeeded bool) (step facts.Rerun, found bool) {
	dir, manifest := g.manifest()
	step = facts.Rerun{Flags: g.flags(toAllow, false), Here: g.cmd.Search.Here}
	order := installScripts
	if !writes { // a refused read is most often postinstall's generator reading .env
		order = slices.Concat(installScripts[1:], installScripts[:1])
	}
	if i := slices.IndexFunc(order, func(name string) bool { return manifest.Text("scripts", name) != "" }); i >= 0 {
		if !writes { // `npm run` is not an install, so it can read secrets without a flag
			step.Flags = nil
		}
		step.Manager, step.Script = g.manager(), order[i]
		return step, true
	}
	step.Packages = g.packagesWithScripts(dir)
	return step, succeeded && len(step.Packages) > 0
}

// packagesWithScripts returns the installed packages that have install scripts, according to
// npm's node_modules/.package-lock.json.
func (g *Guard) packagesWithScripts(dir string) []string {
	var lock struct {
		Packages map[string]struct {
			HasInstallScript bool
			Name             string
		}
	}
	content, _ := project.ReadFile(g.cmd.Root, path.Join(dir, protect.Packages, ".package-lock.json"), maxLockfile)
	_ = json.Unmarshal(content, &lock) // an unreadable file lists no packages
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

package command

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/local"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/project"
)

// checkLocalPackages refuses an install of a package that only the host has.
func (c *running) checkLocalPackages(ctx context.Context) error {
	argv := wire.Strings(c.start.GetArgv())
	if !install.IsDirect(argv) {
		return nil
	}
	for _, word := range install.Operands(install.Plain(argv)) {
		// The status of a nested install would tell the sandbox what the host has.
		if named := local.PathOf(word, c.caller.Env["HOME"]); named != "" && c.nested == nil {
			if file, absent := c.hostFile(path.Join(named, project.ManifestFile)); absent {
				return hint.Wrap(fmt.Errorf("%s is outside the project, so the sandbox cannot see it", safetext.Path(path.Dir(file))), facts.PackLocalPackage)
			}
		}
	}
	// For a name that is not linked, npm would silently install the registry's package of that name.
	names, folder := local.Linked(argv)
	for _, name := range names {
		const lookUp = `test -e "$0" || test -e "$1" || echo missing`
		missing, err := c.runOwnProgram(ctx, c.lease, []string{"/bin/sh", "-c", lookUp, path.Join(guest.Home, folder, name), path.Join(c.dir(), name, project.ManifestFile)})
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			return hint.Wrap(fmt.Errorf("%s is not linked in this project's sandbox, and a link on the host leads to a folder outside it", safetext.Line(name, 100)), facts.PackLocalPackage)
		}
	}
	return nil
}

// reportLocalPackages names the dependencies that only the host has, after an install or a failure.
func (c *running) reportLocalPackages(exit *api.Exit) {
	plan := c.installPlan(wire.Strings(c.start.GetArgv()))
	if exit == nil || c.interrupted.Load() || c.scratch != nil || plan.Program == "" && (exit.GetStatus() == 0 || c.parent != nil) {
		return
	}
	root, err := os.OpenRoot(c.caller.Root)
	if err != nil {
		return
	}
	defer root.Close()
	var outside []string
	note := func(dir, target string) {
		if !filepath.IsAbs(target) {
			target = filepath.Join(c.caller.Root, dir, target)
		}
		if _, inside := project.Relative(c.caller.Root, target); !inside && !slices.Contains(outside, target) {
			if _, err := os.Stat(target); err == nil {
				outside = append(outside, target)
			}
		}
	}
	if plan.Program != "" {
		for _, dir := range slices.Compact([]string{".", plan.Dir}) {
			manifest, _ := project.ReadManifest(c.caller.Root, path.Join(dir, project.ManifestFile)) // a broken manifest was reported when the command started
			for _, target := range local.InManifest(manifest.Fields, c.caller.Env["HOME"]) {
				note(dir, target)
			}
		}
	}
	for _, folder := range c.lease.Mirror.Folders() {
		eachLinkedPackage(root, folder, note)
	}
	if len(outside) == 0 {
		return
	}
	c.client.notify(facts.DependenciesOutside{Paths: outside})
}

// eachLinkedPackage gives visit the folder and the target of each symlink among the packages in dir.
func eachLinkedPackage(root *os.Root, dir string, visit func(dir, target string)) {
	entries, _ := fs.ReadDir(root.FS(), dir)
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case entry.Type() == fs.ModeSymlink:
			if target, err := root.Readlink(name); err == nil {
				visit(dir, target)
			}
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "@") && !strings.HasPrefix(path.Base(dir), "@"):
			eachLinkedPackage(root, name, visit)
		}
	}
}

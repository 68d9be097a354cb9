// Package caller works out who is calling the helper: from which project, with
// which environment and under which settings. Start with [Resolver.Locate].
package caller

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/project"
	"github.com/fend-dev/fend/vmm/cache"
)

// A Caller is a client's environment and project. Root is empty where it has no project.
type Caller struct {
	project.Project
	Env environ.Env
	// SeenAt is the folder that a scratch workspace stands in for.
	SeenAt string
}

// In returns a caller in the project at root. With an empty root, only the user's own settings apply to it.
func In(root string, env environ.Env) Caller {
	return Caller{Project: project.Project{Root: root}, Env: env}
}

// Env returns the environment that a client has sent.
func Env(from *api.Caller) environ.Env { return environ.Parse(wire.Strings(from.GetEnviron())) }

// A Resolver finds a client's project and settings.
type Resolver struct {
	Paths     api.Paths
	State     state.Store
	Sandboxes *sandbox.Manager
	Cache     *cache.Cache
}

// Locate finds the caller's project, and brings its state along if the folder
// has moved. With an error, the caller still has its environment.
func (r *Resolver) Locate(from *api.Caller) (Caller, error) {
	c, err := r.Find(from)
	if err == nil {
		err = r.State.Follow(c.Root, r.Sandboxes.StopIfIdle)
	}
	if err == nil {
		err = r.State.Inherit(c.Root)
	}
	return c, err
}

// Find is [Resolver.Locate] for a call that does not use the project's state.
func (r *Resolver) Find(from *api.Caller) (Caller, error) {
	c := Caller{Env: Env(from)}
	if !filepath.IsAbs(from.GetDir()) {
		return c, fmt.Errorf("%w: the caller's folder %q is not an absolute path", project.ErrNone, from.GetDir())
	}
	found, err := project.Find(r.Search(from))
	if err != nil {
		return c, err
	}
	if project.Controls(found.Root, r.Paths.Socket) {
		err := fmt.Errorf("%s holds the helper's socket, so it cannot be a project", found.Root)
		return c, hint.Wrap(err, "run fend in a folder below it")
	}
	c.Project = found
	return c, nil
}

// Search says where to look for the caller's project, and which folders can never be one.
func (r *Resolver) Search(from *api.Caller) project.Search {
	home := Env(from)["HOME"]
	if !filepath.IsAbs(home) {
		home, _ = os.UserHomeDir()
	}
	return project.Search{Dir: from.GetDir(), Here: from.GetHere(), Home: home, FendHome: r.Paths.Home, Cache: r.Paths.Cache, Known: r.staysAProject}
}

// staysAProject reports whether a root that fend knows still counts as a project. One that does not is
// a ~/code that was empty when `npm create` first ran there, and now holds other projects that it must
// not share.
func (r *Resolver) staysAProject(root string) bool {
	record, known := r.State.Find(root)
	return known && (!record.WasEmpty || !project.HoldsProjects(root))
}

// NoteIfEmpty records that a new project's folder is empty, before its first command runs. See
// [Resolver.staysAProject].
func (r *Resolver) NoteIfEmpty(root string) (err error) {
	if !r.State.Known(root) && project.IsEmpty(root) {
		_, err = r.State.Update(root, func(r *state.Record) { r.WasEmpty = true })
	}
	return err
}

// LocateIfAny is for the calls that make sense outside a project too.
func (r *Resolver) LocateIfAny(from *api.Caller) (Caller, error) {
	c, err := r.Locate(from)
	if errors.Is(err, project.ErrNone) {
		return c, nil
	}
	return c, err
}

// PathOutsideProject returns the caller's PATH without the project's folders, such as node_modules/.bin. A
// command could put its own xdg-open there for the host to run.
func (c Caller) PathOutsideProject() string {
	dirs := slices.DeleteFunc(filepath.SplitList(c.Env["PATH"]), func(dir string) bool {
		return !filepath.IsAbs(dir) || project.Controls(c.Root, dir)
	})
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// EnvWithoutProject returns the caller's environment with nothing that leads into their project, such
// as a folder on the PATH or an npmrc. Tools are shared by all projects, so no project may influence
// their install.
func (r *Resolver) EnvWithoutProject(from *api.Caller) environ.Env {
	c, _ := r.Find(from)
	env := sandbox.WithoutProject(c.Env, c.Root)
	maps.DeleteFunc(env, func(name, value string) bool {
		return c.Root != "" && name != "PATH" && filepath.IsAbs(value) && project.Controls(c.Root, value)
	})
	return env
}

package protect

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
)

// Packages is the name of npm's dependency folder.
const Packages = "node_modules"

// MaxStored is how many node_modules folders a sandbox keeps on its own disk.
const MaxStored = 1000

// MayStore reports whether dir is a node_modules that a sandbox may keep on its
// own disk: an outermost one, which neither holds a private folder nor lies in one.
func MayStore(dir string, private []string) bool {
	_, named := Protected(dir)
	return fs.ValidPath(dir) && len(dir) <= 512 && !strings.Contains(dir, "\x00") && path.Base(dir) == Packages && !named && !InDependencies(path.Dir(dir)) &&
		!slices.ContainsFunc(private, func(other string) bool { return literalPattern(other).reaches(Fold(dir)) })
}

var (
	dependencyFolders = programs.Collect(func(p programs.Program) string { return p.DependencyFolders }, Packages, ".venv")
	dependencyFiles   = programs.Collect(func(p programs.Program) string { return p.DependencyFiles })
)

// isDependencies reports whether the entry name, in a folder called parent, belongs to a
// package manager. last says that name is the last part of the path.
func isDependencies(parent, name string, last bool) bool {
	return slices.Contains(dependencyFolders, name) || last && slices.Contains(dependencyFiles, name) ||
		holdsDependencies(parent) && slices.Contains(dependencyFolders, parent+"/"+name)
}

// holdsDependencies reports whether name is the first part of a dependency folder, as .yarn is of .yarn/cache.
func holdsDependencies(name string) bool {
	return slices.ContainsFunc(dependencyFolders, func(dir string) bool {
		return len(dir) > len(name) && dir[len(name)] == '/' && strings.HasPrefix(dir, name)
	})
}

// InDependencies reports whether rel is a dependency folder by its name, or lies in one.
func InDependencies(rel string) bool { return parse(rel).inDependencies() }

// MayBeVirtualEnv reports whether a folder with a [VirtualEnvMarker] counts as a virtual
// environment. Its name must contain "env", so that a marker placed in src does not let
// installs write there.
func MayBeVirtualEnv(dir string) bool {
	_, named := Protected(dir)
	return !named && strings.Contains(Fold(path.Base(dir)), "env")
}

// buildCaches are rewritten all the time, and their tools make them again.
var buildCaches = []string{
	".angular", ".astro", ".cache", ".docusaurus", ".eslintcache", ".mypy_cache", ".next", ".nox", ".nuxt", ".nx", ".parcel-cache",
	".pytest_cache", ".ruff_cache", ".stylelintcache", ".svelte-kit", ".swc", ".tox", ".turbo", ".vite", "__pycache__",
}

// IsBuildCache reports whether name is that of a well-known one.
func IsBuildCache(name string) bool { return slices.Contains(buildCaches, name) }

// Undoable reports whether undo covers rel: all but dependency folders, well-known build
// caches, and those of git's working files that are no [GitPart].
func (p *Policy) Undoable(rel string) bool {
	if strings.HasPrefix(rel, Packages+"/") {
		return false // most changes are of packages, and need no parsing
	}
	at := p.parse(rel)
	if name, named := at.protected(); named {
		part, _ := GitPartOf(rel)
		return name.name != gitName || part != 0 || !strings.HasSuffix(rel, ".lock") && !isGitState(at.parts[name.end:])
	}
	return !at.inDependencies() && !slices.ContainsFunc(strings.Split(rel, "/"), IsBuildCache)
}

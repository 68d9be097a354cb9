// Package home decides which parts of the sandbox's home and temporary folder an install can
// see. The rest is hidden from it, because it holds other tools' logins, or code that later
// commands run. The package does no I/O. Start with [Shared].
package home

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/programs"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/weakened"
)

var words = strings.Fields

// All these are below the home folder.
var (
	// scriptCaches are the caches of well-known install scripts.
	scriptCaches = words(`.cache/node-gyp .electron-gyp .cache/electron .cache/electron-builder .cache/ms-playwright .cache/puppeteer
		.cache/Cypress .cache/prisma .cache/mongodb-binaries .cache/sentry-cli`)
	// globalPrefix is where global installs go. Other installs may read it, since their package
	// manager may be installed there.
	globalPrefix = programs.Collect(func(p programs.Program) string { return p.Global },
		".local/bin", ".local/lib", ".local/include", ".local/etc", ".local/share/man", ".local/share/jupyter")
)

// maxNamed bounds the paths that one command line can have mounted.
const maxNamed = 64

// An Install describes an install that is about to start. Its paths are the guest's.
type Install struct {
	Argv []string
	Dir  string
	Env  map[string]string
	// Places says where the project is. That may be below the temporary folder, and still counts as the project.
	Places guest.Places
}

// Shared returns the paths that the install shares with the other commands, outer ones first.
func Shared(in Install) ([]*control.SharedPath, error) {
	plain := install.Plain(in.Argv)
	if plain == nil {
		return nil, nil
	}
	program, args := in.Argv[:len(in.Argv)-len(plain)+1], plain[1:]
	global := in.isGlobal(plain)
	named, err := in.named(plain, global)
	if err != nil {
		return nil, err
	}

	kinds := map[string]control.SharedPath_Kind{}
	add := func(kind control.SharedPath_Kind, paths ...string) {
		for _, p := range paths {
			if !slices.ContainsFunc(named, func(outer string) bool { return within(p, outer) }) {
				kinds[p] = kind
			}
		}
	}
	for _, word := range program {
		if dir := programFolder(in.resolve(word)); dir != "" {
			add(control.SharedPath_READ_ONLY, dir)
		}
	}
	add(control.SharedPath_READ_ONLY, inHome(globalPrefix)...)
	if manager := programs.Of(plain[0]); manager.PythonManager {
		add(control.SharedPath_READ_ONLY, inHome(words(`.local/share/uv/python`))...)
		add(control.SharedPath_CACHE, inHome(words(manager.Caches))...)
	} else {
		add(control.SharedPath_CACHE, inHome(scriptCaches)...)
		for _, name := range programs.JavaScriptManagers() {
			add(control.SharedPath_CACHE, inHome(words(programs.Of(name).Caches))...)
			add(control.SharedPath_HIDDEN, inHome(words(programs.Of(name).RunnerCache))...)
		}
	}
	if global && !hasFlag(args, "--prefix") {
		add(control.SharedPath_CACHE, inHome(globalPrefix)...)
	}
	for _, p := range named {
		kinds[p] = control.SharedPath_NAMED
	}

	var shared []*control.SharedPath
	for _, p := range slices.Sorted(maps.Keys(kinds)) {
		shared = append(shared, &control.SharedPath{Path: strings.ToValidUTF8(p, "?"), Kind: kinds[p]})
	}
	return shared, nil
}

func (in Install) isGlobal(plain []string) bool {
	name, args := plain[0], plain[1:]
	verb, _ := install.Verb(plain)
	switch name {
	case "pip":
		return (verb == "install" || verb == "uninstall") && in.virtualEnv(plain) == "" && !hasFlag(args, "--target", "-t", "--root", "--python")
	case "pipx":
		return true
	case "uv":
		return verb == "tool"
	case "poetry", "pipenv":
		return false
	}
	// A link is registered globally. To npm, unlink is only another name for uninstall.
	if verb == "link" || verb == "ln" || verb == "unlink" && name != "npm" {
		return true
	}
	return install.IsGlobal(plain) || cmp.Or(in.Env["npm_config_global"], in.Env["NPM_CONFIG_GLOBAL"]) == "true"
}

// virtualEnv returns the environment that one of Python's installers works in, if it is told of one.
func (in Install) virtualEnv(plain []string) string {
	if plain[0] != "pip" || !strings.Contains(in.Argv[0], "/") {
		return in.Env["VIRTUAL_ENV"]
	}
	if root := path.Dir(path.Dir(in.resolve(in.Argv[0]))); !slices.Contains([]string{"/", "/usr", guest.RuntimeDir, guest.Home + "/.local"}, root) {
		return root
	}
	return ""
}

// named returns the paths below the home or the temporary folder that the install's
// arguments, variables or working folder name.
func (in Install) named(plain []string, global bool) (named []string, _ error) {
	if name, off := weakened.OffFor(weakened.InstallHome); off {
		return []string{guest.Home + "/" + name}, nil
	}
	told := slices.Clone(plain[1:])
	if programs.Of(plain[0]).PythonManager {
		told = append(told, in.virtualEnv(plain), in.Env["UV_PROJECT_ENVIRONMENT"])
	}
	for _, word := range told {
		if _, value, ok := strings.Cut(word, "="); ok && word[0] == '-' {
			word = value
		}
		if _, file, ok := strings.Cut(word, "file:"); ok {
			word = file
		}
		p := in.resolve(word)
		if strings.HasPrefix(path.Base(p), "python") && path.Base(path.Dir(p)) == "bin" {
			p = path.Dir(path.Dir(p)) // it stands for its environment
		}
		if isRoot(p) {
			return nil, wholeFolder(p)
		}
		if p = folderOf(p); p != "" && !slices.Contains(named, p) {
			named = append(named, p)
		}
	}
	switch dir := in.resolve("."); {
	case isRoot(dir) && !global && len(named) == 0:
		return nil, wholeFolder(dir)
	case folderOf(dir) != "":
		named = append(named, folderOf(dir))
	}
	if len(named) > maxNamed {
		return nil, hint.Wrap(fmt.Errorf("an install can name at most %d paths in ~ and /tmp", maxNamed), "put them in one folder")
	}
	return named, nil
}

func wholeFolder(dir string) error {
	return hint.Wrap(fmt.Errorf("an install has its own %s, so what it put there would be lost", dir), "use a folder below it, such as %s/work", dir)
}

// resolve returns word as an absolute path, or "" if it does not look like a path. A path in
// the project starts with [guest.Workspace].
func (in Install) resolve(word string) string {
	switch {
	case path.IsAbs(word):
	case strings.HasPrefix(word, ".") || strings.Contains(word, "/") && !strings.ContainsAny(word, "@:"):
		word = path.Join(in.Dir, word)
	default:
		return ""
	}
	if rel, ok := in.Places.InProject(word); ok {
		return path.Join(guest.Workspace, rel)
	}
	// /var/tmp and /tmp are the same folder in the sandbox.
	if word = path.Clean(word); within(word, "/var/tmp") {
		return strings.TrimPrefix(word, "/var")
	}
	return word
}

func isRoot(p string) bool { return p == guest.Home || p == "/tmp" }

// folderOf returns the folder to share for p: the one directly below the home or the
// temporary folder, since tools look upward for a project's root. In one of the home's dot
// folders, which hold many tools' data, it returns p alone.
func folderOf(p string) string {
	for _, root := range []string{guest.Home, "/tmp"} {
		if rest, ok := strings.CutPrefix(p, root+"/"); ok {
			if first, _, _ := strings.Cut(rest, "/"); root != guest.Home || first[0] != '.' {
				return root + "/" + first
			}
			return p
		}
	}
	return ""
}

// programFolder returns what a package manager at p needs in order to run, such as npx's copy of it.
func programFolder(p string) string {
	if slices.ContainsFunc(inHome(globalPrefix), func(dir string) bool { return within(p, dir) }) {
		return ""
	}
	dir, _, inPackage := strings.Cut(p, "/node_modules/")
	if !inPackage {
		dir, _, _ = strings.Cut(p, "/bin/")
	}
	return cmp.Or(folderOf(dir), folderOf(p))
}

func hasFlag(args []string, flags ...string) bool {
	return slices.ContainsFunc(args, func(word string) bool {
		flag, _, _ := strings.Cut(word, "=")
		return slices.Contains(flags, flag)
	})
}

func within(p, dir string) bool { return strings.HasPrefix(p+"/", dir+"/") }

func inHome(names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, guest.Home+"/"+name)
	}
	return paths
}

// Package protect decides what a command may do in the project folder: which of
// its changes land, which are held for the user, and which are refused. It does
// no I/O. The guest's filter asks a [Policy] about each change, and the host
// asks it again about those that were held.
//
// Every path is clean, relative to the project's root, and separated by slashes.
package protect

import (
	"path"
	"slices"
	"strings"
	"sync"
)

const (
	gitName    = ".git"
	configName = ".fend.toml"
	// VirtualEnvMarker makes a folder one of Python's virtual environments.
	VirtualEnvMarker = "pyvenv.cfg"
)

// table has the protected names, by reason. Each stands for all below it too, at
// any depth. A name may have one slash, and a * in its last part.
var table = map[string]string{
	"git runs its hooks and obeys its configuration": gitName,
	"it tells git what to clone, and where to":       ".gitmodules",
	"git runs the commands that it names":            ".gitconfig",
	"it sets the sandbox's rules":                    configName,
	"git runs these hooks":                           ".husky .githooks .lefthook .lefthook-local",
	"git's hooks run the commands that it names": `.pre-commit-config.yaml .pre-commit-config.yml
		lefthook.yml lefthook.yaml lefthook.toml lefthook.json lefthook.jsonc .lefthook.*
		lefthook-local.* .lefthook-local.* .config/lefthook.* .config/lefthook-local.*`,
	"direnv runs it when you enter the folder": ".envrc",
	"mise runs its hooks and tasks": `mise.toml .mise.toml mise.*.toml .mise.*.toml .mise mise-tasks .mise-tasks
		mise/config.* mise/conf.d mise/tasks .config/mise .config/mise.*`,
	"a shell runs it when it starts":                         ".bashrc .bash_profile .bash_login .profile .zshenv .zprofile .zshrc .zlogin",
	"a shell runs it when it ends":                           ".bash_logout .zlogout",
	"the editor runs its tasks and obeys its settings":       ".vscode *.code-workspace .idea .zed .yarn/sdks",
	"the editor runs its commands, some of them on the host": ".devcontainer .devcontainer.json",
	"CI runs these with the repository's secrets":            ".github/workflows .github/actions .gitlab-ci.yml .gitlab-ci.yaml .circleci",
	"Claude Code runs its hooks and obeys its settings":      ".claude",
	"Cursor runs its hooks and obeys its rules":              ".cursor",
	"a coding agent runs its hooks and obeys its settings": `.codex .gemini .amazonq .kiro .windsurf .opencode
		opencode.json opencode.jsonc .github/hooks`,
	"coding agents start the servers that it names":           ".mcp.json",
	"it tells npm where packages come from, and what to run":  ".npmrc",
	"it tells yarn where packages come from, and what to run": ".yarnrc .yarnrc.yml .yarn/releases .yarn/plugins",
	"it tells bun where packages come from, and what to run":  "bunfig.toml .bunfig.toml",
	"pnpm runs it in every install":                           ".pnpmfile.cjs .pnpmfile.mjs pnpmfile.js",
	"it would make its folder one that installs may change":   VirtualEnvMarker,
}

// A protectedName is one of the table's.
type protectedName struct{ name, reason string }

// A nameIndex finds the table's names by their first part. patterns has those with a * in it.
type nameIndex struct {
	exact    map[string][]protectedName
	patterns []protectedName
}

var names = sync.OnceValue(func() nameIndex {
	index := nameIndex{exact: map[string][]protectedName{}}
	for reason, list := range table {
		for name := range strings.FieldsSeq(list) {
			if first, _, _ := strings.Cut(name, "/"); strings.Contains(first, "*") {
				index.patterns = append(index.patterns, protectedName{name, reason})
			} else {
				index.exact[first] = append(index.exact[first], protectedName{name, reason})
			}
		}
	}
	return index
})

// spelledBy is [path.Match] for a pattern with at most one *, at a fraction of the cost.
func spelledBy(pattern, name string) bool {
	prefix, suffix, wild := strings.Cut(pattern, "*")
	rest, ok := strings.CutPrefix(name, prefix)
	return ok && (rest == "" && !wild || wild && strings.HasSuffix(rest, suffix))
}

// Protected reports whether the table of protected names covers rel, and why.
func Protected(rel string) (reason string, ok bool) {
	found, ok := parse(rel).protected()
	return found.reason, ok
}

// A match is a protected name, and the parts of a place that spell it.
type match struct {
	protectedName
	start, end int
}

// makesProject is true of the names that give their folder rules of its own.
func (m match) makesProject() bool { return m.name == gitName || m.name == configName }

// protected finds the outermost protected name, unless one that makes a project
// lies within it: less can lift the protection of those. A dependency folder has
// no protected names, unless it is in a git folder.
func (at place) protected() (found match, ok bool) {
	for i := range at.outside {
		m, named := at.protectedAt(i)
		if named && m.makesProject() {
			return m, true
		}
		if named && !ok && !at.inPackages() {
			found, ok = m, true
		}
	}
	return found, ok
}

// protectedAt finds the name that starts at the place's part i.
func (at place) protectedAt(i int) (match, bool) {
	for _, entry := range names().exact[at.parts[i]] {
		if _, second, nested := strings.Cut(entry.name, "/"); !nested {
			return match{entry, i, i + 1}, true
		} else if i+1 < len(at.parts) && spelledBy(second, at.parts[i+1]) {
			return match{entry, i, i + 2}, true
		}
	}
	for _, entry := range names().patterns {
		if spelledBy(entry.name, at.parts[i]) {
			return match{entry, i, i + 1}, true
		}
	}
	return match{}, false
}

// leadsToProtected finds a protected name of which the place is the first half.
func (at place) leadsToProtected() (match, bool) {
	entries := names().exact[at.base()]
	if len(entries) == 0 || at.inPackages() {
		return match{}, false
	}
	first := slices.MinFunc(entries, func(a, b protectedName) int { return strings.Compare(a.name, b.name) })
	return match{protectedName{first.name, "it decides where " + first.name + " is found"}, len(at.parts) - 1, len(at.parts)}, true
}

// Below returns the protected paths that would lie directly in dir, as .github/workflows does in .github.
func Below(dir string) (paths []string) {
	for _, entry := range names().exact[Fold(path.Base(dir))] {
		if _, second, nested := strings.Cut(entry.name, "/"); nested && !strings.Contains(second, "*") {
			paths = append(paths, dir+"/"+second)
		}
	}
	slices.Sort(paths)
	return paths
}

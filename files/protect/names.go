// Package protect decides what a command may do in the project folder. A change either
// "lands" (goes straight to the host's folder), is "held" (kept aside until the user applies
// it), or is refused. The package does no I/O. The guest's filter asks [Policy.Write] and
// [Policy.Read] about each access, and the host asks again about the changes that were held.
//   - policy.go: the decisions.
//   - names.go, git.go, generated.go: protected names, git's folder, and dependency
//     folders.
//   - secrets.go: files that an install may not read.
//   - tokens*.go, gitfiles.go, restore.go: settings files that a command sees
//     without their tokens.
//   - path.go, pattern.go: comparing paths.
//
// Every path is clean, relative to the project's root, and separated by slashes. A "folded"
// path has been through [Fold].
package protect

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/fend-dev/fend/ecosystem/programs"
)

const (
	gitName      = ".git"
	configName   = ".fend.toml"
	editorReason = "the editor runs its tasks and obeys its settings"
	// VirtualEnvMarker makes a folder one of Python's virtual environments.
	VirtualEnvMarker = "pyvenv.cfg"
)

// protectedNames maps each reason to the names that it protects. A name is protected at any
// depth, with everything below it. It may have one slash, and a * in its last part.
var protectedNames = map[string]string{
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
	editorReason:                                             ".vscode *.code-workspace .idea .zed",
	"the editor runs its commands, some of them on the host": ".devcontainer .devcontainer.json",
	"CI runs these with the repository's secrets":            ".github/workflows .github/actions .gitlab-ci.yml .gitlab-ci.yaml .circleci",
	"Claude Code runs its hooks and obeys its settings":      ".claude",
	"Cursor runs its hooks and obeys its rules":              ".cursor",
	"a coding agent runs its hooks and obeys its settings": `.codex .gemini .amazonq .kiro .windsurf .opencode
		opencode.json opencode.jsonc .github/hooks`,
	"coding agents start the servers that it names":         ".mcp.json",
	"it would make its folder one that installs may change": VirtualEnvMarker,
}

// allProtectedNames returns protectedNames together with the package managers' files.
func allProtectedNames() map[string]string {
	all := maps.Clone(protectedNames)
	for _, p := range programs.All {
		all["it tells "+p.Name+" where packages come from, and what to run"] = p.Settings
		all[p.Name+" runs it in every install"] = p.InstallHooks
		all[editorReason] += " " + p.EditorFiles
	}
	return all
}

// A protectedName is one name of protectedNames, with its reason.
type protectedName struct{ name, reason string }

// A nameIndex finds protected names by their first part. patterns has those whose first part
// has a *.
type nameIndex struct {
	exact    map[string][]protectedName
	patterns []protectedName
}

var names = sync.OnceValue(func() nameIndex {
	index := nameIndex{exact: map[string][]protectedName{}}
	for reason, list := range allProtectedNames() {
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

// matchName is [path.Match] for a pattern with at most one *, at a fraction of the cost.
func matchName(pattern, name string) bool {
	prefix, suffix, wild := strings.Cut(pattern, "*")
	rest, ok := strings.CutPrefix(name, prefix)
	return ok && (rest == "" && !wild || wild && strings.HasSuffix(rest, suffix))
}

// Protected reports whether a built-in protected name covers rel, and why.
func Protected(rel string) (reason string, ok bool) {
	found, ok := parse(rel).protected()
	return found.reason, ok
}

// A match is a protected name found in a path, at parts[start:end].
type match struct {
	protectedName
	start, end int
}

// definesProject reports whether the name is .git or .fend.toml, which make their folder a
// project with rules of its own.
func (m match) definesProject() bool { return m.name == gitName || m.name == configName }

// protected returns the outermost protected name in the path. A .git or .fend.toml further
// in wins, because its protection is harder to override. Inside a dependency folder nothing
// is protected, unless that folder is itself within one of those two.
func (at parsedPath) protected() (found match, ok bool) {
	for i := range at.beforeDeps {
		m, named := at.protectedAt(i)
		if named && m.definesProject() {
			return m, true
		}
		if named && !ok && !at.inDependencies() {
			found, ok = m, true
		}
	}
	return found, ok
}

// protectedAt returns the protected name that starts at part i of the path.
func (at parsedPath) protectedAt(i int) (match, bool) {
	for _, entry := range names().exact[at.parts[i]] {
		if _, second, nested := strings.Cut(entry.name, "/"); !nested {
			return match{entry, i, i + 1}, true
		} else if i+1 < len(at.parts) && matchName(second, at.parts[i+1]) {
			return match{entry, i, i + 2}, true
		}
	}
	for _, entry := range names().patterns {
		if matchName(entry.name, at.parts[i]) {
			return match{entry, i, i + 1}, true
		}
	}
	return match{}, false
}

// leadsToProtected returns a two-part protected name whose first part ends the path, as
// .github does for .github/workflows.
func (at parsedPath) leadsToProtected() (match, bool) {
	entries := names().exact[at.base()]
	if len(entries) == 0 || at.inDependencies() {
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

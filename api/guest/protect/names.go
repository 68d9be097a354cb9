// Package protect decides what a command may do in the project folder. It does
// no I/O: the guest's filter asks a [Policy] about each change, and the host's
// backstop asks [Protected] which files to compare.
//
// Every path is clean, relative to the project's root, and separated by slashes.
package protect

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Packages is the name of the folders in which the table does not apply.
const Packages = "node_modules"

const (
	gitName    = ".git"
	configName = ".fend.toml"
	shellStart = "a shell runs it when it starts"
)

// A protectedName is read-only, with all that is below it, at any depth.
type protectedName struct{ name, reason string }

var table = [...]protectedName{
	{gitName, "git runs its hooks and obeys its configuration"},
	{".gitmodules", "it tells git what to clone, and where to"},
	{".gitconfig", "git runs the commands that it names"},
	{configName, "it sets the sandbox's rules"},
	{".husky", "git runs these hooks"},
	{".envrc", "direnv runs it when you enter the folder"},
	{".bashrc", shellStart},
	{".bash_profile", shellStart},
	{".bash_login", shellStart},
	{".bash_logout", "a shell runs it when it ends"},
	{".profile", shellStart},
	{".zshenv", shellStart},
	{".zprofile", shellStart},
	{".zshrc", shellStart},
	{".zlogin", shellStart},
	{".zlogout", "a shell runs it when it ends"},
	{".vscode", "the editor runs its tasks and obeys its settings"},
	{".idea", "the editor runs its tasks and obeys its settings"},
	{".devcontainer", "the editor runs its commands, some of them on the host"},
	{".github/workflows", "CI runs these with the repository's secrets"},
	{".claude", "Claude Code runs its hooks and obeys its settings"},
	{".cursor", "Cursor runs its hooks and obeys its rules"},
	{".mcp.json", "coding agents start the servers that it names"},
	{".npmrc", "it tells npm where packages come from, and what to run"},
	{".yarnrc.yml", "it tells yarn where packages come from, and what to run"},
}

// Protected reports whether the table of protected names covers rel, and why.
func Protected(rel string) (reason string, ok bool) {
	found, ok := parse(rel).protected()
	return found.reason, ok
}

// Fold returns the same text for any two names that a Mac takes for one.
func Fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	return norm.NFD.String(cases.Fold().String(norm.NFD.String(strings.Map(dropIgnored, name))))
}

// dropIgnored drops the joiners and direction marks that HFS+ skips in a name.
func dropIgnored(r rune) rune {
	if 0x200c <= r && r <= 0x200f || 0x202a <= r && r <= 0x202e || 0x206a <= r && r <= 0x206f || r == 0xfeff {
		return -1
	}
	return r
}

// A place is a path that is ready to be compared.
type place struct {
	given, folded string
	// parts are the folded names.
	parts []string
	// outside counts the parts before the first node_modules. Only that exact
	// spelling counts, since it takes protection away.
	outside int
}

func parse(rel string) place {
	at := place{given: rel, folded: Fold(rel)}
	at.parts = strings.Split(at.folded, "/")
	for name := range strings.SplitSeq(rel, "/") {
		if name == Packages {
			break
		}
		at.outside++
	}
	return at
}

func (at place) base() string     { return at.parts[len(at.parts)-1] }
func (at place) inPackages() bool { return at.outside < len(at.parts) }

// upTo returns the first n names, as they were given.
func (at place) upTo(n int) string { return strings.Join(strings.Split(at.given, "/")[:n], "/") }

// A match is a protected name, and the parts of a place that spell it.
type match struct {
	protectedName
	start, end int
}

// makesProject is true of the names that give their folder rules of its own.
func (m match) makesProject() bool { return m.name == gitName || m.name == configName }

// protected finds the outermost protected name, unless one that makes a project
// lies within it: less can lift the protection of those.
func (at place) protected() (found match, ok bool) {
	for i, part := range at.parts[:at.outside] {
		if !strings.HasPrefix(part, ".") {
			continue
		}
		for _, entry := range table {
			m := match{entry, i, i + 1}
			first, second, nested := strings.Cut(entry.name, "/")
			if nested {
				m.end++
			}
			if part != first || nested && (i+1 == len(at.parts) || at.parts[i+1] != second) {
				continue
			}
			if m.makesProject() {
				return m, true
			}
			if !ok {
				found, ok = m, true
			}
		}
	}
	return found, ok
}

// leadsToProtected finds the protected name of which the place is the first half.
func (at place) leadsToProtected() (match, bool) {
	i := slices.IndexFunc(table[:], func(entry protectedName) bool { return strings.HasPrefix(entry.name, at.base()+"/") })
	if i < 0 || at.inPackages() {
		return match{}, false
	}
	return match{table[i], len(at.parts) - 1, len(at.parts)}, true
}

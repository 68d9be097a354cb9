// Package programs is the table of the package managers and runtimes that fend knows,
// with the commands that start each. It imports only the standard library, so that
// `fend` and the guest agent can read it too.
//
// A new package manager gets a row here. Its verbs go in package install, its
// lockfile in lockfile, its settings in settings, and its download in runtimes.
package programs

import (
	"slices"
	"strings"
)

// The names that other packages refer to.
const (
	Npm    = "npm"
	Pnpm   = "pnpm"
	Yarn   = "yarn"
	Bun    = "bun"
	Node   = "node"
	Python = "python"
	Pip    = "pip"
	Uv     = "uv"
)

// A Program is a package manager, a runtime, or both.
type Program struct {
	Name string
	// JavaScriptManager is true if it installs npm's packages.
	JavaScriptManager bool
	// Interpreter is true if it takes a script as its first argument.
	Interpreter bool

	// shimmed are the commands that get a shim on the host, and others the rest of its commands.
	shimmed, others []string
	// runners are those of its commands that fetch a package in order to run it.
	runners []string
}

var list = strings.Fields

// all is in the order in which the shims are listed to the user.
var all = []Program{
	{Name: Npm, JavaScriptManager: true, shimmed: list("npm npx"), runners: list("npx")},
	{Name: Node, Interpreter: true, shimmed: list("node"), others: list("nodejs")},
	{Name: Pnpm, JavaScriptManager: true, shimmed: list("pnpm pnpx"), others: list("pn pnx"), runners: list("pnpx pnx")},
	{Name: Yarn, JavaScriptManager: true, shimmed: list("yarn"), others: list("yarnpkg")},
	{Name: Bun, JavaScriptManager: true, Interpreter: true, shimmed: list("bun bunx"), runners: list("bunx")},
	{Name: Python, Interpreter: true, shimmed: list("python python3")},
	{Name: Uv, shimmed: list("uv uvx"), runners: list("uvx")},
	{Name: "deno", Interpreter: true, shimmed: list("deno")},
	{Name: Pip, others: list("pip pip3")},
	{Name: "pipx", others: list("pipx")},
	{Name: "corepack", others: list("corepack")},
}

// Of returns the program that a command belongs to, such as pnpm for "pnpx".
// For an unknown command it returns the zero value.
func Of(command string) Program {
	for _, p := range all {
		if slices.Contains(p.shimmed, command) || slices.Contains(p.others, command) {
			return p
		}
	}
	return Program{}
}

// IsRunner reports whether a command fetches a package in order to run it, as npx does.
func IsRunner(command string) bool { return slices.Contains(Of(command).runners, command) }

// IsJavaScriptManager reports whether name is such a manager's own name: "pnpm", but not "pnpx".
func IsJavaScriptManager(name string) bool {
	p := Of(name)
	return p.JavaScriptManager && p.Name == name
}

// JavaScriptManagers returns their names, sorted.
func JavaScriptManagers() (names []string) {
	for _, p := range all {
		if p.JavaScriptManager {
			names = append(names, p.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Shimmed returns the commands that always get a shim on the host.
func Shimmed() (commands []string) {
	for _, p := range all {
		commands = append(commands, p.shimmed...)
	}
	return commands
}

// Commands returns every command of every program.
func Commands() (commands []string) {
	for _, p := range all {
		commands = slices.Concat(commands, p.shimmed, p.others)
	}
	return commands
}

// WithoutVersion returns "python" for "python3.13".
func WithoutVersion(command string) string { return strings.TrimRight(command, "0123456789.") }

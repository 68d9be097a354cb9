// Package programs describes the package managers and runtimes that fend knows: their
// commands, files and variables. Start with [All]. `fend` and the guest agent read it too,
// so it holds only constant data, and imports only the standard library.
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

// A Program is a package manager, a runtime, or both. A string may list several names, separated by spaces.
type Program struct {
	Name string
	// JavaScriptManager is true if it installs npm's packages, and PythonManager if it installs Python's.
	JavaScriptManager, PythonManager bool
	// Interpreter is true if it takes a script as its first argument, and NodeFlags if Node's flags may come before that.
	Interpreter, NodeFlags bool

	// shimmed are the commands that get a shim on the host, and others the rest of its commands.
	// runners are those that fetch a package in order to run it.
	shimmed, others, runners []string

	// Lockfiles are written to the host without a question. WorkspaceFile lists a workspace's members, if package.json does not.
	Lockfiles, WorkspaceFile string
	// Settings, InstallHooks and EditorFiles are protected names in a project, because the host runs or obeys them.
	Settings, InstallHooks, EditorFiles string
	// TokenFiles are the settings that commands see without their tokens. One that ends in neither .yml nor .toml is read like .npmrc.
	TokenFiles string
	// DependencyFolders, which may have one slash, and DependencyFiles are treated like node_modules.
	DependencyFolders, DependencyFiles string
	// Store is the folder in node_modules that its links lead to. ListStore says to read the entries as @scope+name@version.
	Store     string
	ListStore bool

	// The following folders are below the sandbox's home. Caches are shared with installs, except for
	// RunnerCache: npx and dlx run what they find there, unchecked.
	Caches, RunnerCache string
	// Downloads are the caches that fend may empty, since what they hold can be downloaded again.
	Downloads string
	// Global holds its global installs, and Links the packages that `link` has registered.
	Global, Links string

	// SettingPrefixes start the variables that are its settings. LoaderPrefix starts those that can make it load other code.
	SettingPrefixes, LoaderPrefix string
}

// All is in the order in which the shims are listed to the user.
var All = []Program{
	{
		Name: Npm, JavaScriptManager: true, shimmed: []string{"npm", "npx"}, runners: []string{"npx"},
		Lockfiles: "package-lock.json npm-shrinkwrap.json", Settings: ".npmrc", TokenFiles: ".npmrc", SettingPrefixes: "npm_config_",
		Caches: ".npm", RunnerCache: ".npm/_npx", Downloads: ".npm/_cacache .npm/_npx", Links: ".local/lib/node_modules",
	},
	{Name: Node, Interpreter: true, NodeFlags: true, shimmed: []string{"node"}, others: []string{"nodejs"}, LoaderPrefix: "NODE_"},
	{
		Name: Pnpm, JavaScriptManager: true, shimmed: []string{"pnpm", "pnpx"}, others: []string{"pn", "pnx"}, runners: []string{"pnpx", "pnx"},
		Lockfiles: "pnpm-lock.yaml", WorkspaceFile: "pnpm-workspace.yaml", InstallHooks: ".pnpmfile.cjs .pnpmfile.mjs pnpmfile.js",
		DependencyFolders: ".pnpm-store", Store: ".pnpm", ListStore: true, SettingPrefixes: "pnpm_config_",
		Caches: ".local/share/pnpm/store .cache/pnpm", RunnerCache: ".cache/pnpm/dlx", Downloads: ".local/share/pnpm/store .pnpm-store .cache/pnpm",
		Global: ".local/share/pnpm/global", Links: ".local/share/pnpm/global/5/node_modules",
	},
	{
		Name: Yarn, JavaScriptManager: true, shimmed: []string{"yarn"}, others: []string{"yarnpkg"}, SettingPrefixes: "YARN_ yarn_",
		Lockfiles: "yarn.lock", Settings: ".yarnrc .yarnrc.yml .yarn/releases .yarn/plugins", EditorFiles: ".yarn/sdks", TokenFiles: ".yarnrc .yarnrc.yml",
		DependencyFolders: ".pnp .yarn/cache .yarn/unplugged .yarn/install-state.gz .yarn/build-state.yml",
		DependencyFiles:   ".pnp.cjs .pnp.js .pnp.loader.mjs .pnp.data.json", Store: ".store",
		// .yarn/berry is not among the Downloads, since a project runs its packages straight from there.
		Caches: ".cache/yarn .yarn/berry", Downloads: ".cache/yarn", Global: ".config/yarn", Links: ".config/yarn/link",
	},
	{
		Name: Bun, JavaScriptManager: true, Interpreter: true, NodeFlags: true, shimmed: []string{"bun", "bunx"}, runners: []string{"bunx"},
		Lockfiles: "bun.lock bun.lockb", Settings: "bunfig.toml .bunfig.toml", TokenFiles: "bunfig.toml .bunfig.toml",
		Store: ".bun", ListStore: true, SettingPrefixes: "BUN_CONFIG_", LoaderPrefix: "BUN_",
		Caches: ".bun/install/cache", Downloads: ".bun/install/cache .cache/.bun",
		Global: ".bun/install/global", Links: ".bun/install/global/node_modules",
	},
	{Name: Python, Interpreter: true, shimmed: []string{"python", "python3"}, LoaderPrefix: "PYTHON"},
	{Name: Pip, PythonManager: true, others: []string{"pip", "pip3"}, Lockfiles: "pylock.toml", Caches: ".cache/pip", Downloads: ".cache/pip", SettingPrefixes: "PIP_"},
	{
		Name: Uv, PythonManager: true, shimmed: []string{"uv", "uvx"}, runners: []string{"uvx"}, Lockfiles: "uv.lock", SettingPrefixes: "UV_",
		Caches: ".cache/uv .local/share/uv/python", Downloads: ".cache/uv", Global: ".local/share/uv/tools",
	},
	{Name: "deno", Interpreter: true, shimmed: []string{"deno"}, Lockfiles: "deno.lock", LoaderPrefix: "DENO_"},
	{Name: "pipx", PythonManager: true, others: []string{"pipx"}, Caches: ".cache/pip .cache/uv", Downloads: ".cache/pipx .local/pipx/.cache", Global: ".local/share/pipx"},
	{Name: "corepack", others: []string{"corepack"}},
	// These list no command, because a listed one is a name that no tool may have.
	{Name: "pipenv", PythonManager: true, Lockfiles: "Pipfile.lock", Caches: ".cache/pip .cache/pipenv .local/share/virtualenvs", Downloads: ".cache/pipenv"},
	{Name: "poetry", PythonManager: true, Lockfiles: "poetry.lock", Caches: ".cache/pip .cache/pypoetry", Downloads: ".cache/pypoetry/cache .cache/pypoetry/artifacts"},
	{Name: "pdm", PythonManager: true, Lockfiles: "pdm.lock"},
}

// Collect returns the names that field lists for all programs, followed by those in more.
func Collect(field func(Program) string, more ...string) (names []string) {
	for _, p := range All {
		names = append(names, strings.Fields(field(p))...)
	}
	return append(names, more...)
}

// Of returns the program that a command belongs to, such as pnpm for "pnpx".
// For an unknown command it returns the zero value.
func Of(command string) Program {
	for _, p := range All {
		if p.Name == command || slices.Contains(p.shimmed, command) || slices.Contains(p.others, command) {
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
	for _, p := range All {
		if p.JavaScriptManager {
			names = append(names, p.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Shimmed returns the commands that always get a shim on the host.
func Shimmed() (commands []string) {
	for _, p := range All {
		commands = append(commands, p.shimmed...)
	}
	return commands
}

// Commands returns every command of every program.
func Commands() (commands []string) {
	for _, p := range All {
		commands = slices.Concat(commands, p.shimmed, p.others)
	}
	return commands
}

// WithoutVersion returns "python" for "python3.13".
func WithoutVersion(command string) string { return strings.TrimRight(command, "0123456789.") }

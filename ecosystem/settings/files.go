package settings

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api/guest"
)

// A File is one of a package manager's files of user settings. npm's and pip's
// are not among them: fend writes those anyway, to name the registries.
type File struct {
	// Program is the package manager that reads it.
	Program string
	// Name is the name of its filtered copy in [guest.FilesDir].
	Name   string
	Format Format
	// inHome is where the program looks for it in the sandbox's home, if it does.
	inHome string
	// onHost returns its places on Linux and macOS, weakest first.
	onHost func(env map[string]string) []string
}

// The files that other packages name.
const (
	PnpmRC   = "pnpm-rc"
	PnpmYAML = "pnpm-config.yaml"
	YarnFile = "user-yarnrc.yml"
	// UvFile is found through XDG_CONFIG_DIRS, since fend has no launcher for uv.
	UvFile = "uv/uv.toml"

	// fend writes these itself, to name the registries.
	YarnClassicFile = "yarnrc"
	YarnBerryFile   = "yarnrc.yml"
	PipFile         = "pip.conf"
)

// Files lists every [File].
var Files = []File{
	{"pnpm", PnpmRC, Npmrc, ".config/pnpm/rc", func(env map[string]string) []string { return pnpmPlaces(env, "rc") }},
	{"pnpm", PnpmYAML, YAML, ".config/pnpm/config.yaml", func(env map[string]string) []string { return pnpmPlaces(env, "config.yaml") }},
	{"yarn", "user-yarnrc", Yarnrc, ".yarnrc", func(env map[string]string) []string {
		return []string{"/etc/yarnrc", filepath.Join(env["HOME"], ".yarnrc")}
	}},
	{"yarn", YarnFile, YAML, ".yarnrc.yml", func(env map[string]string) []string {
		return []string{filepath.Join(env["HOME"], cmp.Or(env["YARN_RC_FILENAME"], ".yarnrc.yml"))}
	}},
	{"bun", "bunfig.toml", TOML, ".config/.bunfig.toml", func(env map[string]string) []string {
		return []string{filepath.Join(env["HOME"], ".bunfig.toml"), filepath.Join(env["XDG_CONFIG_HOME"], ".bunfig.toml")}
	}},
	{"uv", UvFile, TOML, "", func(env map[string]string) []string {
		return []string{"/etc/uv/uv.toml", filepath.Join(configHome(env), "uv", "uv.toml"), env["UV_CONFIG_FILE"]}
	}},
}

func configHome(env map[string]string) string {
	return cmp.Or(env["XDG_CONFIG_HOME"], filepath.Join(env["HOME"], ".config"))
}

func pnpmPlaces(env map[string]string, name string) []string {
	return []string{filepath.Join(env["HOME"], "Library", "Preferences", "pnpm", name), filepath.Join(configHome(env), "pnpm", name)}
}

// OnHost returns the absolute paths at which the user may have f, weakest first.
func (f File) OnHost(env map[string]string) []string {
	return slices.DeleteFunc(f.onHost(env), func(path string) bool { return !filepath.IsAbs(path) })
}

// LinkScript returns the shell commands that put the user's settings where
// program looks for them. With no such settings, the sandbox keeps its own file.
func LinkScript(program string) string {
	var script strings.Builder
	for _, f := range Files {
		if f.Program == program && f.inHome != "" {
			source, link := path.Join(guest.FilesDir, f.Name), path.Join(guest.Home, f.inHome)
			fmt.Fprintf(&script, "if [ -s %[1]s ]; then [ %[1]s -ef %[2]s ] || { mkdir -p %[3]s && ln -sfbT %[1]s %[2]s; } || [ %[1]s -ef %[2]s ] || exit 125\n"+
				"elif [ %[1]s -ef %[2]s ]; then rm -f %[2]s; fi\n", source, link, path.Dir(link))
		}
	}
	return script.String()
}

// Merge adds the settings of stronger to values. Tables are merged, and other values replaced.
func Merge(values, stronger Values) {
	for name, value := range stronger {
		old, wasTable := values[name].(Values)
		if table, isTable := value.(Values); wasTable && isTable {
			Merge(old, table)
		} else {
			values[name] = value
		}
	}
}

// Package local finds the dependencies that come from a folder or a file, and not
// from a registry. It does no I/O.
package local

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/programs"
)

// PathOf returns the path in a version such as "file:../lib", or in an argument such as
// "lib@link:../lib". It returns "" for anything else. A leading "~" is replaced by home.
func PathOf(spec, home string) string {
	if at := strings.Index(spec[min(len(spec), 1):], "@"); at >= 0 && !strings.ContainsAny(spec[:1], "./~") && !strings.Contains(spec[:at+1], ":") {
		spec = spec[at+2:]
	}
	protocol, rest, _ := strings.Cut(spec, ":")
	switch first, _, _ := strings.Cut(spec, "/"); {
	case slices.Contains([]string{"file", "link", "portal", "git+file"}, protocol):
		spec, _, _ = strings.Cut(rest, "#")
	case spec == "" || !slices.Contains([]string{"", ".", "..", "~"}, first):
		return ""
	}
	if rest, ok := strings.CutPrefix(spec, "~/"); ok {
		return path.Join(home, rest)
	}
	return path.Clean(spec)
}

// InManifest returns the paths that the fields of a package.json depend on, relative to its folder unless absolute.
func InManifest(fields map[string]any, home string) (paths []string) {
	var collect func(value any)
	collect = func(value any) {
		switch value := value.(type) {
		case string:
			if found := PathOf(value, home); found != "" {
				paths = append(paths, found)
			}
		case []any:
			for _, item := range value {
				collect(item)
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				collect(value[key])
			}
		}
	}
	pnpm, _ := fields["pnpm"].(map[string]any)
	collect(pnpm["overrides"])
	for _, key := range []string{"dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions", "workspaces"} {
		collect(fields[key])
	}
	return paths
}

// Linked returns the package names in a command such as `npm link ms`, and the folder,
// relative to the home folder, in which the package manager looks for them.
func Linked(argv []string) (names []string, folder string) {
	plain := install.Plain(argv)
	if plain == nil || programs.Of(plain[0]).Links == "" {
		return nil, ""
	}
	if verb, _ := install.Verb(plain); verb != "link" && verb != "ln" {
		return nil, ""
	}
	for _, word := range install.Operands(plain) {
		// With a version, it is the registry's package that is meant.
		if word != "" && PathOf(word, "~") == "" && !strings.ContainsAny(word[1:], "@:") {
			names = append(names, word)
		}
	}
	return names, programs.Of(plain[0]).Links
}

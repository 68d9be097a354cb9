package envvars

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// unloaded are the words that mark an env file as an example, a copy or an editor's.
var unloaded = strings.Fields("example sample template tpl dist defaults schema bak backup old orig save swp vault keys enc")

// IsLoaded reports whether a file of that name is one from which programs load their variables.
func IsLoaded(name string) bool {
	rest, ok := strings.CutPrefix(name, ".env")
	if !ok || (rest != "" && rest[0] != '.') || strings.HasSuffix(name, "~") {
		return false
	}
	return !slices.ContainsFunc(strings.Split(strings.ToLower(rest), "."), func(word string) bool { return slices.Contains(unloaded, word) })
}

// A File is one of a project's env files.
type File struct {
	// Path is relative to the project's root.
	Path   string
	Values map[string]string
}

// A Conflict is a variable of the caller's to which an env file gives another value. Without fend, the
// caller's value would win. In a sandbox that does not get the variable, the file's would.
type Conflict struct{ Name, File string }

// Conflicts returns the conflicts between env and files, sorted by name. It leaves out system
// variables such as PATH.
func Conflicts(env map[string]string, files []File) (conflicts []Conflict) {
	exported := exportedDefaults(env, files)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		i := slices.IndexFunc(files, func(file File) bool {
			written, sets := file.Values[name]
			return sets && !expandsTo(written, env[name], env)
		})
		if i >= 0 && IsName(name) && !IsSystem(name) && !exported[name] {
			conflicts = append(conflicts, Conflict{name, files[i].Path})
		}
	}
	return conflicts
}

// exportedDefaults returns the names that the caller has only because a tool such as direnv loaded a
// folder's .env and .env.local. If those differ from .env.test, the user did not choose that, so it is
// not a conflict.
func exportedDefaults(env map[string]string, files []File) map[string]bool {
	byFolder := map[string]map[string]string{}
	for _, base := range []string{".env", ".env.local"} {
		for _, file := range files {
			if dir, name := path.Split(file.Path); name == base {
				if byFolder[dir] == nil {
					byFolder[dir] = map[string]string{}
				}
				maps.Copy(byFolder[dir], file.Values)
			}
		}
	}
	exported := map[string]bool{}
	for _, defaults := range byFolder {
		var same []string
		had := 0
		for name, written := range defaults {
			if value, has := env[name]; has {
				had++
				if expandsTo(written, value, env) {
					same = append(same, name)
				}
			}
		}
		// A single matching variable is no evidence of such a tool: the user may have typed it.
		if had == len(defaults) && len(same) > 1 {
			for _, name := range same {
				exported[name] = true
			}
		}
	}
	return exported
}

// expandsTo reports whether the text written in a file equals value, either as it is or with its $NAME
// and ${NAME:-default} filled in.
func expandsTo(written, value string, env map[string]string) bool {
	const maxExpanded = 4096 // Expand takes quadratic time over unclosed braces.
	room := len(value)
	return written == value || len(written) <= maxExpanded && value == os.Expand(written, func(reference string) string {
		name, filled, _ := strings.Cut(reference, ":-")
		if env[name] != "" {
			filled = env[name]
		}
		if room < 0 {
			return "" // It is too long to match already, and a hostile file could make it huge.
		}
		room -= len(filled)
		return filled
	})
}

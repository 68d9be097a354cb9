package hook

import (
	"slices"
	"strings"
)

// exportedVariable has the names of the variables that the shell had exported
// when it last showed its prompt.
const exportedVariable = "FEND_SHELL_EXPORTS"

// setByTooling reports whether a variable is one that shells, make, git or hook managers set by themselves.
func setByTooling(name string) bool {
	return slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL", "PATH", "MFLAGS", "LINES", "COLUMNS"}, name) ||
		slices.ContainsFunc([]string{"FEND_", "MAKE", "GIT_", "HUSKY", "BASH_FUNC_", "__"}, func(prefix string) bool {
			return strings.HasPrefix(name, prefix)
		})
}

// Typed returns the names of the variables in environ that were set for this command, as DB is by
// `DB=x npm test`. They only get a warning and are not passed to the sandbox, because a script that
// loads secrets sets its variables in the same way.
func Typed(environ []string) (names []string) {
	var exported []string
	for _, pair := range environ {
		if list, ok := strings.CutPrefix(pair, exportedVariable+"="); ok {
			exported = strings.Fields(list)
		}
	}
	if exported == nil {
		return nil
	}
	for _, pair := range environ {
		if name, _, _ := strings.Cut(pair, "="); !slices.Contains(exported, name) && !setByTooling(name) {
			names = append(names, strings.ToValidUTF8(name, "?"))
		}
	}
	slices.Sort(names)
	return names
}

package project

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/environ"
)

const maxGitPrograms, maxGitProgramLength = 16, 1024

// GitVariables returns what git in the sandbox needs of the host's settings: the
// user's identity, and [guest.GitProgramsVariable].
func GitVariables(env environ.Env, root string) map[string]string {
	repo := findRepository(root)
	variables := repo.identity(env, root)
	if programs := repo.programs(); programs != "" {
		variables[guest.GitProgramsVariable] = programs
	}
	return variables
}

// programs lists the editors and pagers in the repository's own settings. The sandbox sees no others.
func (r repository) programs() (list string) {
	named := map[string]string{}
	for _, s := range r.settings {
		if strings.HasPrefix(s.Name, "pager.") || slices.Contains([]string{"core.editor", "sequence.editor", "core.pager", "interactive.difffilter"}, s.Name) {
			named[s.Name] = s.Value
		}
	}
	maps.DeleteFunc(named, func(name, value string) bool {
		isSwitch := slices.Contains([]string{"", "true", "false", "yes", "no", "on", "off", "0", "1"}, strings.ToLower(value))
		return isSwitch || len(name+value) > maxGitProgramLength || strings.Contains(name, "=") || strings.ContainsFunc(name+value, unicode.IsControl)
	})
	for _, name := range slices.Sorted(maps.Keys(named))[:min(len(named), maxGitPrograms)] {
		list += name + "=" + named[name] + "\n"
	}
	return list
}

package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
)

const pnpmPrefix = "pnpm_config_"

// prefixes start the variables that stand for settings. The tools take the lower-case ones in any case.
var prefixes = programs.Collect(func(p programs.Program) string { return p.SettingPrefixes })

// settingOf returns the setting that a variable stands for, and its prefix.
func settingOf(variable string) (setting, prefix string) {
	for _, prefix := range prefixes {
		if strings.HasPrefix(variable, prefix) || strings.HasPrefix(strings.ToLower(variable), prefix) {
			return strings.ToLower(variable[len(prefix):]), prefix
		}
	}
	return "", ""
}

// IsVariable reports whether name is a package manager's setting. [Variables] decides
// whether the sandbox gets it.
func IsVariable(name string) bool {
	setting, _ := settingOf(name)
	return setting != ""
}

// Switch returns text as a bool, if it is one of the ways in which variables and pip.conf write that.
func Switch(text string) any {
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return true
	case "0", "false", "no", "off":
		return false
	}
	return text
}

// Variables returns, as NAME=VALUE, the settings in env that the sandbox gets. They stay
// variables, because variables win over a project's files, and the user's files do not.
func Variables(env map[string]string) (kept []string, lost []Loss) {
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		setting, _ := settingOf(variable)
		if setting == "" || env[variable] == "" {
			continue
		}
		// npm puts an empty line between the items of a list.
		crossed, losses := Filter(Values{setting: Switch(strings.ReplaceAll(env[variable], "\n\n", " "))}, nil)
		if len(crossed) > 0 {
			kept = append(kept, variable+"="+env[variable])
		} else if len(losses) > 0 && !losses[0].Unknown { // `npm run` sets many that are unknown
			lost = append(lost, Loss{Name: variable})
		}
	}
	return kept, lost
}

// PnpmVariables returns the settings that the variables for pnpm 11 and later stand for.
func PnpmVariables(variables []string) Values {
	values := Values{}
	for _, pair := range variables {
		variable, value, _ := strings.Cut(pair, "=")
		if setting, prefix := settingOf(variable); prefix == pnpmPrefix && !strings.Contains(value, "\n") {
			values[setting] = value
		}
	}
	return values
}

package install

import (
	"slices"

	"github.com/fend-dev/fend/ecosystem/programs"
)

// A Target is the set of installed packages that an install changes.
type Target string

// The targets. An install that only writes a lockfile has none.
const (
	TargetProject Target = "project"
	TargetGlobal  Target = "global"
	TargetPython  Target = "python"
)

// TargetOf returns the target of argv, which is empty unless that is an install. restores
// is false if the install would not bring back a missing package, as a rebuild does not.
func TargetOf(argv []string) (_ Target, restores bool) {
	plain := Plain(argv)
	if plain == nil {
		return "", false
	}
	if plain[0] == "corepack" {
		if plain = plain[1:]; plain[0] == "use" || plain[0] == "up" {
			return TargetProject, true
		}
	}
	name, args := programName(plain[0]), plain[1:]
	if !programs.IsJavaScriptManager(name) {
		return TargetPython, true
	}
	// The only install under bun's "pm" is `bun pm trust`.
	verb, _ := tools[name].verb(args)
	restores = !slices.Contains(words(`rebuild rb approve-builds pm fetch`), verb)
	switch {
	case hasAny(args, lockfileOnly) || slices.Contains(args, "--dry-run"):
		return "", false
	case tools[name].isGlobal(args):
		return TargetGlobal, restores
	}
	return TargetProject, restores
}

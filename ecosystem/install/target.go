package install

import (
	"slices"
	"strings"
)

// A Target is the set of installed packages that an install changes.
type Target string

// The targets. An install that only writes a lockfile has none.
const (
	TargetProject Target = "project"
	TargetGlobal  Target = "global"
	TargetPython  Target = "python"
)

// TargetOf returns the target of the install argv. restores is false if it would
// not bring back a package that is missing, as a rebuild does not.
func TargetOf(argv []string) (_ Target, restores bool) {
	all := strings.FieldsFunc(strings.Join(argv, " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|()`'\"", r) })
	javaScript := slices.IndexFunc(all, func(word string) bool { _, ok := lockfileUses[programName(word)]; return ok })
	if javaScript < 0 {
		return TargetPython, true
	}
	has := func(list string) bool {
		return slices.ContainsFunc(all, func(word string) bool { return slices.Contains(words(list), word) })
	}
	restores = !has(`rebuild rb approve-builds trust fetch`)
	switch {
	case has(`--package-lock-only --lockfile-only --mode=update-lockfile --dry-run`):
		return "", false
	case has(`-g --global --location=global`), programName(all[javaScript]) == "yarn" && has(`global`):
		return TargetGlobal, restores
	}
	return TargetProject, restores
}

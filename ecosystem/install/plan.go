package install

import (
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
)

// A Plan says which lockfile an install uses, and how.
type Plan struct {
	// Program is npm, pnpm, yarn or bun.
	Program string
	// Dir is where the install works, relative to the caller's folder unless absolute.
	Dir string
	// Frozen says that it takes the lockfile as it is, as `npm ci` and `npm rebuild` do.
	Frozen bool
}

// lockfileOnly are the flags with which an install writes the lockfile and installs nothing.
var lockfileOnly = words(`--package-lock-only --lockfile-only --mode=update-lockfile`)

func hasAny(args, flags []string) bool {
	return slices.ContainsFunc(args, func(word string) bool { return slices.Contains(flags, word) })
}

// IsDirect reports whether argv is an install by a JavaScript package manager
// itself, and not by a shell or another program that runs one.
func IsDirect(argv []string) bool {
	name := programName(argv[0])
	return programs.IsJavaScriptManager(name) && tools[name].installs(argv[1:])
}

// PlanOf returns the plan of argv, if that is a direct install of the project's packages.
func PlanOf(argv []string) (Plan, bool) {
	name, args := programName(argv[0]), argv[1:]
	t := tools[name]
	if !IsDirect(argv) || hasAny(args, lockfileOnly) || t.isGlobal(args) {
		return Plan{}, false
	}
	verb, _ := t.verb(args)
	frozen := hasAny(args, t.frozenFlags) || !slices.Contains(t.resolving, verb)
	return Plan{Program: name, Dir: Dir(argv), Frozen: frozen}, true
}

// Dir returns the folder that a package manager's flags send it to, or ".".
func Dir(argv []string) string {
	if len(argv) == 0 {
		return "."
	}
	return path.Clean(flagValue(argv[1:], tools[programName(argv[0])].dirFlags))
}

func flagValue(args, flags []string) (value string) {
	for i, word := range args {
		if flag, joined, ok := strings.Cut(word, "="); ok && slices.Contains(flags, flag) {
			value = joined
		} else if slices.Contains(flags, word) && i+1 < len(args) {
			value = args[i+1]
		}
	}
	return value
}

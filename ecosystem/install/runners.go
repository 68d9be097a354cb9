package install

import (
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
)

// RunnerProgram returns the program in a plain `npx NAME` or `bunx NAME`, or "".
// If the project has that program, the command runs it and fetches nothing.
func RunnerProgram(argv []string) string {
	if len(argv) > 1 && slices.Contains(words(`npx bunx`), argv[0]) && !isFlag(argv[1]) && !strings.ContainsAny(argv[1], "@/") {
		return argv[1]
	}
	return ""
}

// MentionsRunner reports whether a command that fetches a package in order
// to run it, such as `npx` or `pnpm dlx`, stands anywhere among args.
func MentionsRunner(args []string) bool {
	var verbs []string
	for _, word := range args {
		name := programName(word)
		if programs.IsRunner(name) || slices.Contains(verbs, word) {
			return true
		}
		if more := tools[name].runnerVerbs; more != nil {
			verbs = more
		}
	}
	return false
}

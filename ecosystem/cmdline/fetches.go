package cmdline

import (
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/install"
)

// Fetches reports whether argv is an install, or seems to fetch a package in order to
// run it. inProject says whether the project has a program of that name, which npx then
// runs without a fetch. In doubt the answer is yes, which only costs an audit.
func Fetches(argv []string, inProject func(program string) bool) bool {
	if install.Is(argv) {
		return true
	}
	if program := install.RunnerProgram(argv); program != "" {
		return !inProject(program)
	}
	// Any program may run one of its arguments, as `concurrently "npx vite"` does.
	return install.MentionsRunner(looseWords(strings.Join(argv, " "))) || slices.ContainsFunc(Commands(argv), install.MentionsRunner)
}

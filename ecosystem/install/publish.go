package install

import (
	"slices"

	"github.com/fend-dev/fend/ecosystem/programs"
)

// registryWrites are the verbs of npm, pnpm, yarn and bun that change a registry
// or use its accounts.
var registryWrites = words(`publish unpublish deprecate undeprecate dist-tag dist-tags tag access owner author token login adduser add-user
	logout whoami profile org team hook star unstar stars trust stage`)

// pnpm and yarn run a script for any verb that they do not know, so these lists say which of
// registryWrites they have.
var (
	notInPnpm  = words(`tag author org hook trust stage`)
	yarnWrites = words(`publish login logout owner tag team access`)
)

// WritesRegistry reports whether argv is itself a command that writes to a
// registry, such as `npm publish`. Where it cannot tell, and for a script or a
// shell that may run one, it says no.
func WritesRegistry(argv []string) bool {
	if len(argv) == 0 || !programs.IsJavaScriptManager(argv[0]) {
		return false
	}
	name, t := argv[0], tools[argv[0]]
	for i := 1; i < len(argv) && argv[i] != "--"; i++ {
		switch word := argv[i]; {
		case slices.Contains(t.valued, word) || word == "--otp" || word == "--access":
			i++
		case isFlag(word):
		case (name == "yarn" && word == "npm") || (name == "bun" && word == "pm"):
			name = "npm"
		case name == "bun":
			return word == "publish"
		case name == "yarn":
			return slices.Contains(yarnWrites, word)
		default:
			return slices.Contains(registryWrites, word) && (name != "pnpm" || !slices.Contains(notInPnpm, word))
		}
	}
	return false
}

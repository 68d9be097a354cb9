package install

import (
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
)

// WithoutScripts returns the arguments and variables with which an install runs no script.
// versions has the version of each package manager in the sandbox.
func WithoutScripts(argv []string, versions map[string]string) (args, env []string) {
	berry := !strings.HasPrefix(versions[programs.Yarn], "1.") // yarn 2 or later
	env = words(`npm_config_ignore_scripts=true pnpm_config_ignore_scripts=true YARN_ENABLE_SCRIPTS=false`)
	if !berry {
		env = append(env, "YARN_IGNORE_SCRIPTS=true") // berry stops at a setting that it does not know
	}
	switch name := programName(argv[0]); {
	case name == "bun":
		argv = withFlags(argv, "--ignore-scripts")
	case name == "yarn" && berry: // it would still run the project's own
		argv = withFlags(argv, "--mode=skip-build")
	}
	return argv, env
}

// withFlags adds flags where they win over the user's, and still count as flags.
func withFlags(argv []string, flags ...string) []string {
	end := slices.Index(argv, "--")
	if end < 0 {
		end = len(argv)
	}
	return slices.Concat(argv[:end], flags, argv[end:])
}

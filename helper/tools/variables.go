package tools

import (
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
	"github.com/fend-dev/fend/internal/envvars"
)

var (
	loaderNames    = strings.Fields(`PATH HOME SHELL TMPDIR TMP TEMP ENV BASH_ENV GCONV_PATH CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME`)
	loaderPrefixes = programs.Collect(func(p programs.Program) string { return p.LoaderPrefix }, "LD_", "XDG_", "OPENSSL_", "SSL_", "BASH_FUNC_")
)

// Alters reports whether a variable can make a tool load other code, or keep its
// login elsewhere. A project's settings never pass such a one to a tool.
func Alters(name, value string) bool {
	return !envvars.IsSwitch(name, value) &&
		(slices.Contains(loaderNames, name) || slices.ContainsFunc(loaderPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }))
}

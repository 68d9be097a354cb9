// Package envvars sorts a caller's environment variables: those that are safe in
// any sandbox, those that look like tokens, and those that a project's env files
// contradict. It does no I/O.
package envvars

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

// Typed is the variable in which the shell's hook lists the names that the
// current command line assigns to.
const Typed = "FEND_SHELL_TYPED"

//go:embed switches.txt
var switchList string

var switches = sync.OnceValue(func() (names []string) {
	for line := range strings.Lines(switchList) {
		line, _, _ = strings.Cut(line, "#")
		names = append(names, strings.Fields(line)...)
	}
	return names
})

// IsSwitch reports whether the variable is a well-known switch, such as NODE_ENV,
// with a value that is neither a token nor a path on the host.
func IsSwitch(name, value string) bool {
	return slices.Contains(switches(), name) && !strings.HasPrefix(value, "/") && !strings.HasPrefix(value, "~") && !LooksLikeToken(name, value)
}

var (
	systemNames = strings.Fields(`_ PATH HOME USER USERNAME LOGNAME UID GID SHELL SHLVL PWD OLDPWD TMPDIR TMP TEMP HOSTNAME MAIL
		LANG LANGUAGE TERM TERMINFO LINES COLUMNS DISPLAY WAYLAND_DISPLAY XAUTHORITY MANPATH INFOPATH COMMAND_MODE
		HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy`)
	systemPrefixes = strings.Fields("FEND_ LC_ TERM_ XDG_ DBUS_ SSH_AUTH_ SSH_AGENT_ LD_ DYLD_ XPC_ __CF")
)

// IsSystem reports whether name describes the host or the user's session, and so
// means nothing in a sandbox.
func IsSystem(name string) bool {
	return slices.Contains(systemNames, name) ||
		slices.ContainsFunc(systemPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

const maxName = 128

// IsName reports whether a shell would take name for a variable's.
func IsName(name string) bool {
	const digits = "0123456789"
	return name != "" && len(name) <= maxName && !strings.Contains(digits, name[:1]) &&
		strings.Trim(name, digits+"_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz") == ""
}

// Assignments splits the NAME=VALUE words off the start of a command line.
func Assignments(argv []string) (pairs, rest []string) {
	for i, word := range argv {
		if name, _, ok := strings.Cut(word, "="); !ok || !IsName(name) {
			return argv[:i], argv[i:]
		}
	}
	return argv, nil
}

//go:build linux

package command

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fend-dev/fend/api/guest"
)

const (
	localeAliases   = guest.FilesDir + "/locale"
	terminalAliases = guest.FilesDir + "/terminfo"
)

var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}$`)

// withAliases makes the user's locale and terminal names into aliases of ones that the image
// has. Otherwise bash, perl and less would complain on every run. It returns env with
// LOCPATH and TERMINFO pointing to the aliases, unless the user set those.
func withAliases(env [][]byte) [][]byte {
	set := map[string]bool{}
	needed := map[string]string{}
	for _, pair := range env {
		name, value, _ := strings.Cut(string(pair), "=")
		set[name] = true
		switch {
		case !plainName.MatchString(value):
		case name == "LANG" || strings.HasPrefix(name, "LC_"):
			if value != "C" && value != "POSIX" && !strings.HasPrefix(value, "C.") {
				alias("/usr/lib/locale/C.utf8", filepath.Join(localeAliases, value))
				needed["LOCPATH"] = localeAliases
			}
		case name == "TERM":
			entry := filepath.Join(value[:1], value)
			if known, _ := filepath.Glob("/usr/*/terminfo/" + entry); len(known) == 0 {
				alias("/usr/share/terminfo/x/xterm-256color", filepath.Join(terminalAliases, entry))
				needed["TERMINFO"] = terminalAliases
			}
		}
	}
	for name, value := range needed {
		if !set[name] {
			env = append(env, []byte(name+"="+value))
		}
	}
	return env
}

// alias ignores errors: the link exists already, or the command does without.
func alias(target, path string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	_ = os.Symlink(target, path)
}

package helper

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/helper/project"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/safetext"
)

// forwarded are the only variables that cross without being named.
var forwarded = []string{
	"TERM", "LANG", "LC_ALL", "LC_CTYPE", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "CI", "TZ", "EDITOR", "VISUAL",
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
}

// guestDir is where the caller's current folder is in the guest.
func (c caller) guestDir() string { return path.Join(guest.Workspace, filepath.ToSlash(c.Subdir)) }

// leftBehind tells of the variables that were typed before a command in vain.
func leftBehind(typed, named []string) []*api.Notice {
	left := slices.DeleteFunc(slices.Clone(typed), func(name string) bool {
		return slices.Contains(forwarded, name) || slices.Contains(named, name)
	})
	if len(left) == 0 {
		return nil
	}
	return []*api.Notice{{
		Text: "not passed to the sandbox: " + safetext.Line(strings.Join(left, " "), 200),
		Hint: fmt.Sprintf("put `fend -e %s` before the command, or list it under env in .fend.toml", safetext.Line(left[0], 60)),
	}}
}

// commandEnv returns a command's whole environment. Later sources win: the
// guest's own, the sandbox's, the guard's, the caller's that are forwarded or named, the flags'.
func commandEnv(c caller, sandbox, named []string, guard, flags environ.Env) [][]byte {
	env := environ.Env{
		"HOME": guest.Home, "USER": guest.User, "LOGNAME": guest.User, "SHELL": "/bin/bash", "PWD": c.guestDir(),
		"PATH":         "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:" + guest.Home + "/.local/bin",
		"FEND_PROJECT": filepath.Base(c.Root),
		// The image is read-only and has no compiled modules.
		"PYTHONPYCACHEPREFIX": guest.Home + "/.cache/python",
	}
	maps.Copy(env, environ.Parse(sandbox))
	maps.Copy(env, project.GitIdentity(c.env, c.Root))
	maps.Copy(env, guard)
	for _, name := range slices.Concat(forwarded, named) {
		if value, ok := c.env[name]; ok {
			env[name] = value
		}
	}
	maps.Copy(env, flags)

	pairs := make([][]byte, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, []byte(name+"="+env[name]))
	}
	return pairs
}

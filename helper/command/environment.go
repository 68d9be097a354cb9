package command

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/helper/variables"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/project"
)

// forwarded are the caller's variables that every command gets, whatever their values.
var forwarded = []string{
	"TERM", "LANG", "LC_ALL", "LC_CTYPE", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "CI", "TZ",
	"EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "PAGER", "GIT_PAGER",
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
}

// selectVariables decides which of the caller's other variables the command gets. given has the
// variables from its flags and its secrets, which replace the caller's.
func (c *placed) selectVariables(cfg *config.Config, given environ.Env) (environ.Env, error) {
	passed, notices, err := variables.Select(variables.Command{
		Project: c.caller.Project, StateDir: c.runner.State.Dir(c.caller.Root), Install: c.install, Env: c.caller.Env,
		Argv:  wire.Strings(c.start.GetArgv()),
		Named: slices.Concat(forwarded, cfg.Env, slices.Collect(maps.Keys(given))), Unexplained: c.start.GetTypedVariables(),
	})
	c.client.notify(notices...)
	return passed, err
}

// environment returns a command's whole environment. Later sources win: the
// guest's own, the caller's that were selected, the sandbox's, the guard's, the
// caller's that are forwarded or named, the flags'.
func (c *leased) environment(sandbox, named []string, guard environ.Env) [][]byte {
	env := environ.Env{
		"HOME": guest.Home, "USER": guest.User, "LOGNAME": guest.User, "SHELL": "/bin/bash", "PWD": c.dir(),
		"FEND_PROJECT": filepath.Base(c.caller.Root),
		// The image is read-only and has no compiled modules.
		"PYTHONPYCACHEPREFIX": guest.Home + "/.cache/python",
	}
	// Set BROWSER only if the caller has it: tests, and a project's .env, use this name for other things.
	if browser := c.caller.Env["BROWSER"]; strings.EqualFold(browser, "none") {
		env["BROWSER"] = browser
	} else if browser != "" {
		env["BROWSER"] = guest.Opener
	}
	maps.Copy(env, c.passed)
	maps.Copy(env, environ.Parse(sandbox))
	maps.Copy(env, project.GitVariables(c.caller.Env, c.caller.Root))
	maps.Copy(env, guard)
	for _, name := range slices.Concat(forwarded, named) {
		if value, ok := c.caller.Env[name]; ok {
			env[name] = value
		}
	}
	maps.Copy(env, c.env)

	pairs := make([][]byte, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, []byte(name+"="+env[name]))
	}
	return pairs
}

func (c *planned) standIns() environ.Env {
	return variables.StandIns(variables.Command{
		Project: c.caller.Project, Argv: wire.Strings(c.start.GetArgv()), Install: c.install, Env: c.caller.Env,
		DeniesReads: len(c.guard.Rules.GetDenyRead()) > 0,
	})
}

// withStandIns adds a dummy value for each registry token's variable that env lacks.
func (c *planned) withStandIns(env [][]byte) [][]byte {
	for name, value := range c.standIns() {
		if !slices.ContainsFunc(env, func(pair []byte) bool { return bytes.HasPrefix(pair, []byte(name+"=")) }) {
			env = append(env, []byte(name+"="+value))
		}
	}
	return env
}

// withheldToken returns the name of a registry token's variable that the caller has set and the command
// does not get, or "".
func (c *planned) withheldToken(cfg *config.Config) string {
	for _, name := range slices.Sorted(maps.Keys(c.standIns())) {
		if _, given := c.env[name]; c.caller.Env[name] != "" && !given && !settings.IsVariable(name) && !slices.Contains(cfg.Env, name) {
			return name
		}
	}
	return ""
}

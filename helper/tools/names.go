package tools

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/secrets/agents"
)

// programName is safe as a file's name, in a shell script and on a terminal.
var programName = regexp.MustCompile(`^[A-Za-z0-9][\w.+-]{0,63}$`)

// runtimePrograms are in some sandboxes and not in others, so listing one sandbox would miss them.
var runtimePrograms = append(programs.Commands(), "git", "sh", "bash", "env", "fend", "xdg-open")

// owner returns who owns a reserved program name, or "". Names are compared in lower case, because on
// a Mac a shim called NPM would also run for npm.
func owner(program string) string {
	switch name := strings.ToLower(program); {
	case slices.Contains(guest.FendCommands, name):
		return "one of fend's own commands"
	case slices.Contains(runtimePrograms, name):
		return ownedBySandbox
	}
	return ""
}

const ownedBySandbox = "one of the sandbox's own programs"

// takenBy says why w cannot have a program of that name, or is "".
func (w Want) takenBy(program string, sandbox []string, others []Tool) string {
	same := func(name string) bool { return strings.EqualFold(name, program) }
	if who := owner(program); who != "" {
		return who
	}
	if slices.ContainsFunc(sandbox, same) {
		return ownedBySandbox
	}
	// The program of that name gets the agent's token.
	if agent := agents.Named(strings.ToLower(program)); agent != nil && agent.Package != w.Package {
		return "the name of " + agent.Title
	}
	for _, other := range others {
		if slices.ContainsFunc(other.Programs, same) {
			return "a program of the tool " + other.Package
		}
	}
	return ""
}

// hides returns the host's program that a shim would hide, or "". Without this check a package could
// offer a `sudo` or an `ssh`, and be given the user's password. It does not count the same tool on the
// host, or a name that the user typed as the package's.
func (w Want) hides(program string, host environ.Env) string {
	if program == path.Base(w.Package) || w.Agent() != nil && w.Agent().Name == program {
		return ""
	}
	for _, dir := range append(filepath.SplitList(host["PATH"]), "/usr/bin", "/bin", "/usr/sbin", "/sbin") {
		for _, name := range []string{program, strings.ToLower(program)} {
			found := filepath.Join(dir, name)
			if _, err := os.Stat(found); err != nil || !filepath.IsAbs(found) {
				continue
			}
			if target, _ := filepath.EvalSymlinks(found); !strings.Contains(target, "/node_modules/"+w.Package+"/") {
				return found
			}
		}
	}
	return ""
}

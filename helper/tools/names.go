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
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/secrets/agents"
)

// programName is safe as a file's name, in a shell script and on a terminal.
var programName = regexp.MustCompile(`^[A-Za-z0-9][\w.+-]{0,63}$`)

// runtimePrograms are in some sandboxes and not in others, so listing one sandbox would miss them.
var runtimePrograms = append(programs.Commands(), "git", "sh", "bash", "env", "fend", "xdg-open")

// reservedBy returns who has reserved a program name, or zero. Names are compared in lower case,
// because on a Mac a shim called NPM would also run for npm.
func reservedBy(program string) facts.NameOwner {
	switch name := strings.ToLower(program); {
	case slices.Contains(guest.FendCommands, name):
		return facts.OwnedByFend
	case slices.Contains(runtimePrograms, name):
		return facts.OwnedBySandbox
	}
	return 0
}

// takenBy returns who keeps w from having a program of that name, or zero. other names the agent or the tool.
func (w Want) takenBy(program string, sandbox []string, others []Tool) (_ facts.NameOwner, other string) {
	same := func(name string) bool { return strings.EqualFold(name, program) }
	if owner := reservedBy(program); owner != 0 {
		return owner, ""
	}
	if slices.ContainsFunc(sandbox, same) {
		return facts.OwnedBySandbox, ""
	}
	// The program of that name gets the agent's token.
	if agent := agents.Named(strings.ToLower(program)); agent != nil && agent.Package != w.Package {
		return facts.OwnedByAgent, agent.Title
	}
	for _, other := range others {
		if slices.ContainsFunc(other.Programs, same) {
			return facts.OwnedByTool, other.Package
		}
	}
	return 0, ""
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

package command

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/project"
)

func isInterpreter(command string) bool {
	name := programs.WithoutVersion(command)
	p := programs.Of(name)
	return p.Interpreter && p.Name == name || name == "sh" || name == "bash"
}

// scriptOf returns an interpreter's first argument, if that is no flag. A #! line puts its file there.
func scriptOf(argv []string) string {
	if len(argv) > 1 && isInterpreter(argv[0]) && !strings.HasPrefix(argv[1], "-") {
		return argv[1]
	}
	return ""
}

// hostFile returns the path of the file that arg names on the host, if that is outside
// the command's project. absent says that the sandbox cannot have one of its own there.
func (c *planned) hostFile(arg string) (file string, absent bool) {
	if file = arg; !filepath.IsAbs(file) {
		dir := filepath.Join(c.caller.Root, c.caller.Subdir)
		if c.scratch != nil {
			dir = c.scratch.Dest
		} else if filepath.IsLocal(arg) {
			return "", false
		}
		file = filepath.Join(dir, arg)
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() ||
		project.Controls(c.caller.Root, file) || project.Controls(c.guard.Worktree.GitDir, file) {
		return "", false
	}
	_, inTemp := guest.TempEntry(file)
	_, inHome := guest.Below(c.caller.Env["HOME"], file)
	return file, guest.MayKeepPath(file) && (!inTemp || inHome) || c.scratch != nil && project.Contains(c.scratch.Dest, filepath.Dir(file))
}

// checkScript refuses a command whose script the sandbox cannot see.
func (c *planned) checkScript() error {
	if script := scriptOf(wire.Strings(c.start.GetArgv())); script != "" {
		if file, absent := c.hostFile(script); absent {
			return facts.Error(c.fileOutside(file))
		}
	}
	return nil
}

// reportHostFile explains a failure that an argument outside the project may have caused.
func (c *running) reportHostFile(exit *api.Exit) {
	const maxArguments = 32
	if exit.GetStatus() == 0 || c.interrupted.Load() {
		return
	}
	argv := wire.Strings(c.start.GetArgv())
	for i, arg := range argv[:min(len(argv), maxArguments)] {
		if i == 0 && !strings.Contains(arg, "/") {
			continue // it was looked for on the PATH
		}
		// The sandbox may have its own file at that path, such as /etc/hosts. That is unlikely for an
		// interpreter's script, so a script is always reported.
		if file, absent := c.hostFile(arg); absent || file != "" && arg == scriptOf(argv) {
			c.client.notify(c.fileOutside(file))
			return
		}
	}
}

func (c *placed) fileOutside(file string) facts.FileOutside {
	_, err := os.Stat(filepath.Join(c.runner.Paths.Home, "shims", "node"))
	fact := facts.FileOutside{Path: file, HookOn: err == nil, Scratch: c.scratch != nil}
	if fact.Scratch {
		here := c.runner.Callers.Search(c.start.GetCaller())
		here.Here = true
		_, err := project.Find(here)
		fact.Here = err == nil && project.Contains(c.scratch.Dest, file)
	}
	return fact
}

// explainFailure names what the sandbox lacks, where that may be why the command failed.
func (c *running) explainFailure(exit *api.Exit) {
	c.reportRefused(exit)
	c.reportHostFile(exit)
}

package guard

import (
	"os"
	"path"
	"path/filepath"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/files/gitrepo"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/project"
)

// gitPaths are the variables by which git tells a hook where to work.
var gitPaths = []string{"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}

// calledByGit reports whether env is that of a git hook.
func calledByGit(env environ.Env) bool {
	_, prefix := env["GIT_PREFIX"]
	return env["GIT_INDEX_FILE"] != "" || (prefix && env["GIT_EXEC_PATH"] != "")
}

// findRepository finds the git folder to share with the sandbox. It returns a notice if git
// will not work there.
func (g *Guard) findRepository() facts.Fact {
	var err error
	if g.Worktree, err = project.FindWorktree(g.cmd.Root, g.cmd.Search); err != nil {
		return facts.WorktreeBroken{Err: err}
	}
	if top := project.RepositoryAbove(g.cmd.Root, g.cmd.Search); top != "" {
		return facts.RepositoryAbove{Top: top}
	}
	return nil
}

// setGitCheckStat makes the guest's git compare files by time and size alone. Owners and
// inodes differ in the guest, so git would otherwise reread every file and rewrite the
// index. That could hide an edit made in the same second from the host's git.
func (g *Guard) setGitCheckStat() {
	if g.exists(".git") {
		g.Env["GIT_CONFIG_COUNT"], g.Env["GIT_CONFIG_KEY_0"], g.Env["GIT_CONFIG_VALUE_0"] = "1", "core.checkStat", "minimal"
	}
}

// passGitEnv passes on a hook's paths. `git commit -a` and `git commit FILE`
// stage into an index of their own, which the hook must use.
func (g *Guard) passGitEnv() {
	if !g.Rules.GetAllowGit() || !calledByGit(g.cmd.Env) {
		return
	}
	for _, name := range gitPaths {
		value := g.cmd.Env[name]
		if _, visible := g.guestPath(guest.Places{}, value); !visible {
			g.Notices = append(g.Notices, facts.GitPathOutside{Variable: name, Path: value})
		} else if value != "" {
			g.Env[name] = value
		}
	}
}

// EnvAt returns Env for a sandbox with these places. A path changes only if it
// goes through a symlink, or its folder could not keep the host's path.
func (g *Guard) EnvAt(places guest.Places) environ.Env {
	env := environ.Env{}
	for name, value := range g.Env {
		env[name], _ = g.guestPath(places, value)
	}
	return env
}

func (g *Guard) guestPath(places guest.Places, host string) (string, bool) {
	if !filepath.IsAbs(host) {
		return host, true
	}
	if rel, ok := project.Relative(g.cmd.Root, host); ok {
		return path.Join(places.Project, rel), true
	}
	if g.Worktree.GitDir != "" {
		if rel, ok := project.Relative(g.Worktree.GitDir, host); ok {
			return path.Join(places.Git, rel), true
		}
	}
	return "", false
}

// Repo returns the repository whose top level is the project's root. It is zero if there is none.
func (g *Guard) Repo() gitrepo.Repo { return RepoOf(g.cmd.Root, g.Worktree) }

// RepoOf is [Guard.Repo] where no command runs.
func RepoOf(root string, worktree project.Worktree) gitrepo.Repo {
	if worktree.GitDir != "" {
		return gitrepo.Repo{GitDir: filepath.Join(worktree.GitDir, "worktrees", worktree.Name), CommonDir: worktree.GitDir}
	}
	dir := filepath.Join(root, ".git")
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return gitrepo.Repo{}
	}
	return gitrepo.Repo{GitDir: dir, CommonDir: dir}
}

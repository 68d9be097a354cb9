package guard

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/files/ignore"
	"github.com/fend-dev/fend/files/landing"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/project"
)

// policyPath returns the path by which the policy knows a file. A linked worktree's own git
// folder counts as .git itself.
func (g *Guard) policyPath(name history.Name) string {
	if rest, own := strings.CutPrefix(string(name), ".git/worktrees/"+g.Worktree.Name+"/"); own && g.Worktree.GitDir != "" {
		return ".git/" + rest
	}
	return string(name)
}

// Reason implements [history.Rules].
func (g *Guard) Reason(e *history.Entry) string {
	verdict := g.policy().Write(protect.Change{Path: g.policyPath(e.Path), Symlink: e.After.IsSymlink() || e.Before.IsSymlink(), Folder: e.IsFolder()})
	return cmp.Or(verdict.Hold, verdict.Refusal.GetReason(), landing.Dependent)
}

// Tokens implements [history.Rules].
func (g *Guard) Tokens(name history.Name) protect.TokenFile {
	if rel := g.policyPath(name); g.policy().Redacts(protect.Change{Path: rel}) {
		return g.policy().TokenFile(rel)
	}
	return 0
}

// Decide says which of the command's held changes may land now that it has ended.
// catFile runs `git cat-file --batch` in the sandbox.
func (g *Guard) Decide(set *history.Set, started time.Time, catFile func(names []string) ([]byte, error)) landing.Decision {
	if !g.cmd.Install {
		command := landing.Command{Started: started, CatFile: catFile}
		if g.Rules.GetAllowGit() {
			command.Repo = g.Repo()
		}
		return command.Decide(set)
	}
	ignored, done := g.Ignored()
	defer done()
	return landing.Install{Dir: filepath.ToSlash(g.cmd.Subdir), Ignored: ignored}.Decide(set)
}

// Ignored returns a function that reports whether git ignores a path. It is valid until done
// is called.
func (g *Guard) Ignored() (ignored func(rel string, folder bool) bool, done func()) {
	root, err := os.OpenRoot(g.cmd.Root)
	if err != nil {
		return func(string, bool) bool { return false }, func() {}
	}
	matcher := ignore.New(root, g.Repo().CommonDir)
	matcher.AddGlobal(project.GlobalExcludes(g.cmd.Env, g.cmd.Root))
	return func(rel string, folder bool) bool { return rel != "." && matcher.Ignored(rel, folder) }, func() { root.Close() }
}

// Package guard is the host's half of the protection of the project folder. The other half
// is the guest's file system filter, and the rules that both apply are in package protect.
// Start at [Keeper.Prepare].
//
// Before a command, the guard scans the project (scan.go) for paths that must be protected
// although their names do not show it, such as the target of a protected symlink
// (targets.go). Afterwards it decides about the held changes (held.go), verifies that an
// install left the protected files alone (snapshot.go), and explains refusals to the user
// (report.go, installhint.go, native.go).
package guard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/project"
)

// maxRemembered is how many projects a [Keeper] remembers.
const maxRemembered = 16

// A Keeper caches the scans of recent projects, so that a command lists only the folders
// that have changed. Its zero value is ready.
type Keeper struct {
	mu sync.Mutex
	// projects has the most recently used last.
	projects []*projectCache
}

// A projectCache is what a Keeper remembers of one project.
type projectCache struct {
	root string

	mu      sync.Mutex
	folders map[string]*listing
	// lastFullScan is when every folder was last checked for changes.
	lastFullScan time.Time
	// shownNotices holds the notices that the user has already seen.
	shownNotices map[string]bool
}

func (k *Keeper) cacheFor(root string) *projectCache {
	k.mu.Lock()
	defer k.mu.Unlock()
	m := &projectCache{root: root, shownNotices: map[string]bool{}}
	if i := slices.IndexFunc(k.projects, func(m *projectCache) bool { return m.root == root }); i >= 0 {
		m = k.projects[i]
		k.projects = slices.Delete(k.projects, i, i+1)
	}
	k.projects = append(k.projects[max(len(k.projects)-maxRemembered+1, 0):], m)
	return m
}

// A Command is what the user asked for.
type Command struct {
	project.Project
	// Search is how the project was found.
	Search project.Search
	// Env is the caller's environment.
	Env     environ.Env
	Argv    []string
	Install bool
	// Scratch says that the root is a scratch workspace.
	Scratch bool
	// Line is the command line for hints to repeat, or empty.
	Line  string
	Files config.Files
	// AllowWrite and AllowGit are the flags, as they were typed.
	AllowWrite []string
	AllowGit   bool
}

// A Guard belongs to one command.
type Guard struct {
	// Rules are for the guest's filter.
	Rules *control.Guard
	// Worktree and Private say what is mounted in the project's folder: a linked worktree's
	// git folder, and the folders that exist only in the sandbox.
	Worktree project.Worktree
	Private  []string
	// Env has more variables for the command, which gets them from [Guard.EnvAt].
	Env environ.Env
	// Notices are for the user, before the command starts.
	Notices []facts.Fact

	cmd Command
	// allowWriteFlags are the paths of --allow-write, relative to the root.
	allowWriteFlags []string
	cache           *projectCache
	// policy is made of Rules when it is first needed.
	policy func() *protect.Policy
	// scanned is the result of the scan before the command.
	scanned scanResult
	before  *snapshot
	// editedTokenFiles have tokens and differ from what git's index has. hiddenTokenFiles are those
	// of them that have tokens in the index too, and that the command sees without any.
	editedTokenFiles, hiddenTokenFiles []string
}

// Prepare decides what the command may do in its project.
func (k *Keeper) Prepare(cmd Command) (*Guard, error) {
	g := &Guard{cmd: cmd, Env: environ.Env{}, Rules: &control.Guard{
		Install: cmd.Install, AllowWrite: slices.Clone(cmd.Files.AllowWrite),
		DenyWrite: slices.Clone(cmd.Files.DenyWrite), DenyRead: slices.Clone(cmd.Files.DenyRead),
	}}
	g.policy = sync.OnceValue(func() *protect.Policy { return protect.New(g.Rules) })
	for _, typed := range cmd.AllowWrite {
		rel, err := cmd.inProject(typed)
		if err != nil {
			return nil, err
		}
		g.allowWriteFlags = append(g.allowWriteFlags, rel)
	}
	g.Rules.AllowWrite = append(g.Rules.AllowWrite, g.allowWriteFlags...)
	g.decideAllowGit()
	if cmd.Scratch {
		g.cache = &projectCache{root: cmd.Root}
		return g, nil // a scratch workspace is empty, so there is nothing to scan
	}

	m := k.cacheFor(cmd.Root)
	m.mu.Lock()
	defer m.mu.Unlock()
	tree := m.scan(cmd.Install)
	g.cache, g.scanned, g.Rules.VirtualEnvs = m, tree, tree.virtualEnvs[:min(len(tree.virtualEnvs), maxFound)]
	if !cmd.Install && utf8.ValidString(cmd.Subdir) && isEmptyProject(cmd.Root, cmd.Subdir) {
		g.Rules.EmptyFolder = filepath.ToSlash(cmd.Subdir)
	}
	persistent, err := g.findProtected(tree)
	if err != nil {
		return nil, err
	}
	persistent = append(persistent, g.choosePrivate(tree)...)
	if notice := g.findRepository(); notice != nil {
		if g.Rules.GetAllowGit() {
			delete(m.shownNotices, notice.Message().Text)
		}
		persistent = append(persistent, notice)
	}
	// These problems persist, so show each once and not on every command.
	for _, notice := range persistent {
		if !m.shownNotices[notice.Message().Text] || notice.Message().Urgent {
			g.Notices = append(g.Notices, notice)
		}
	}
	clear(m.shownNotices)
	for _, notice := range persistent {
		m.shownNotices[notice.Message().Text] = true
	}
	g.setGitCheckStat()
	g.passGitEnv()
	g.findCommittedTokens()
	return g, nil
}

func (g *Guard) decideAllowGit() {
	asked := g.cmd.AllowGit || g.cmd.Files.AllowGit
	g.Rules.AllowGit = !g.cmd.Install && (asked || install.Commits(g.cmd.Argv) || calledByGit(g.cmd.Env))
	if asked && g.cmd.Install {
		g.Notices = append(g.Notices, facts.NoGitForInstall{Flag: g.cmd.AllowGit})
	}
}

// isEmptyProject reports whether a folder has nothing in it, or only a new repository.
func isEmptyProject(root, rel string) bool {
	dir, err := os.OpenFile(filepath.Join(root, rel), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(3)
	return !slices.ContainsFunc(names, func(name string) bool { return name != ".git" && name != ".DS_Store" })
}

// inProject returns the value of --allow-write relative to the root.
func (c Command) inProject(typed string) (string, error) {
	rel, inside := filepath.Join(c.Subdir, typed), true
	if filepath.IsAbs(typed) {
		if rel, inside = project.Relative(c.Root, typed); !inside {
			rel, inside = guest.Below(guest.Workspace, typed)
		}
	}
	const remedy = "name a file or a folder in the project, such as .vscode"
	switch {
	case typed == "":
		return "", hint.Wrap(errors.New("--allow-write names no path"), remedy)
	case !inside || !filepath.IsLocal(rel) || strings.HasPrefix(typed, "~/"):
		return "", hint.Wrap(fmt.Errorf("--allow-write %s: it is outside the project, which is all that the sandbox sees", shown(typed)), remedy)
	case rel == ".":
		return "", hint.Wrap(fmt.Errorf("--allow-write %s: that is the whole project", shown(typed)), remedy)
	}
	return rel, nil
}

// isWithin reports whether rel is dir or lies in it, ignoring letter case as a Mac does.
func isWithin(rel, dir string) bool {
	return strings.HasPrefix(protect.Fold(rel)+"/", protect.Fold(dir)+"/")
}

func shown(path string) string { return safetext.Line(path, 120) }

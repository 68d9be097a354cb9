// Package guard is the host's half of the guard on the project folder. It tells
// the guest's filter what the table of protected names cannot know, checks the
// filter's work after an install, and puts what happened into words. Start with
// [Keeper.Prepare].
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
	"unicode/utf8"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/project"
)

// maxRemembered is how many projects a [Keeper] remembers.
const maxRemembered = 16

// A Keeper remembers what it has seen of projects, so that a command pays only
// for the folders that have changed. Its zero value is ready.
type Keeper struct {
	mu sync.Mutex
	// projects has the most recently used last.
	projects []*memory
}

// memory is what is remembered of one project.
type memory struct {
	root string

	mu      sync.Mutex
	folders map[string]*listing
	// told holds the notices that the project has had.
	told map[string]bool
}

func (k *Keeper) recall(root string) *memory {
	k.mu.Lock()
	defer k.mu.Unlock()
	m := &memory{root: root, told: map[string]bool{}}
	if i := slices.IndexFunc(k.projects, func(m *memory) bool { return m.root == root }); i >= 0 {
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
	// Env is the caller's.
	Env     environ.Env
	Argv    []string
	Install bool
	// Scratch says that the root is a scratch workspace.
	Scratch bool
	// Line is the command as a remedy may repeat it, or empty.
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
	// Worktree and Private are how the project's folder is to be put together.
	Worktree project.Worktree
	Private  []string
	// Env has more variables for the command, which gets them from [Guard.EnvAt].
	Env environ.Env
	// Notices are for the user, before the command starts.
	Notices []*api.Notice

	cmd Command
	// typed are the paths of --allow-write, from the root.
	typed  []string
	memory *memory
	// policy is made of Rules when it is first needed.
	policy func() *protect.Policy
	// tree is the project at the start.
	tree   tree
	before *snapshot
}

// Prepare settles what the command may do in its project.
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
		g.typed = append(g.typed, rel)
	}
	g.Rules.AllowWrite = append(g.Rules.AllowWrite, g.typed...)
	g.settleGit()
	if cmd.Scratch {
		g.memory = &memory{root: cmd.Root}
		return g, nil // which is empty, and keeps nothing private
	}

	m := k.recall(cmd.Root)
	m.mu.Lock()
	defer m.mu.Unlock()
	tree := m.survey(cmd.Install)
	g.memory, g.tree, g.Rules.VirtualEnvs = m, tree, tree.virtualEnvs[:min(len(tree.virtualEnvs), maxFound)]
	if !cmd.Install && utf8.ValidString(cmd.Subdir) && awaitsScaffold(cmd.Root, cmd.Subdir) {
		g.Rules.EmptyFolder = filepath.ToSlash(cmd.Subdir)
	}
	standing := slices.Concat(g.findProtected(tree), g.choosePrivate(tree))
	if notice := g.findRepository(); notice != nil {
		if g.Rules.GetAllowGit() {
			delete(m.told, notice.GetText())
		}
		standing = append(standing, notice)
	}
	// What is wrong with a project stays so, and need not be said on every command.
	for _, notice := range standing {
		if !m.told[notice.GetText()] || notice.GetUrgent() {
			g.Notices = append(g.Notices, notice)
		}
	}
	clear(m.told)
	for _, notice := range standing {
		m.told[notice.GetText()] = true
	}
	g.shareIndex()
	g.passGitEnv()
	g.findCommittedTokens()
	return g, nil
}

func (g *Guard) settleGit() {
	asked := g.cmd.AllowGit || g.cmd.Files.AllowGit
	g.Rules.AllowGit = !g.cmd.Install && (asked || install.Commits(g.cmd.Argv) || calledByGit(g.cmd.Env))
	if asked && g.cmd.Install {
		name := "files.allow_git"
		if g.cmd.AllowGit {
			name = "--allow-git"
		}
		g.Notices = append(g.Notices, &api.Notice{Text: name + " does not apply to an install, whose scripts may never commit"})
	}
}

// awaitsScaffold reports whether a folder has nothing in it, or only a new repository.
func awaitsScaffold(root, rel string) bool {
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

// covered reports whether rel is dir or lies in it, on a Mac too.
func covered(rel, dir string) bool {
	return strings.HasPrefix(protect.Fold(rel)+"/", protect.Fold(dir)+"/")
}

func shown(path string) string { return safetext.Line(path, 120) }

// listed joins up to most names, and counts the rest.
func listed(names []string, most int) string {
	var some []string
	for _, name := range names[:min(len(names), most)] {
		some = append(some, shown(name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(some, ", "), len(names)-most)
	}
	return strings.Join(some, ", ")
}

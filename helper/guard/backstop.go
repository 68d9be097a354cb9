package guard

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/protect"
)

// expected are the names that an install is there to change, and the Finder's own.
var expected = []string{
	protect.Packages, "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb",
	"uv.lock", "poetry.lock", "Pipfile.lock", ".DS_Store",
}

// gitSettings are the names in a git folder that make git run or trust something.
// The rest changes whenever an editor asks git for the status.
var gitSettings = []string{"hooks", "config", "config.worktree", "commondir", "gitdir", "attributes"}

// Begin notes the state of the project, if the command is one to be checked.
func (g *Guard) Begin() {
	if g.cmd.Install || g.cmd.Scratch {
		g.before = g.snapshot()
	}
}

// sharedGit is the name under which a snapshot has a linked worktree's git folder.
const sharedGit = ".git"

func (g *Guard) snapshot() *snapshot {
	isGuarded := guarded(g.Rules)
	s := takeSnapshot(g.cmd.Root, ".", isGuarded, snapshotBudget)
	if g.Worktree.GitDir != "" {
		shared := takeSnapshot(g.Worktree.GitDir, sharedGit, isGuarded, snapshotBudget)
		maps.Copy(s.folders, shared.folders)
		s.cutShort = s.cutShort || shared.cutShort
	}
	return s
}

// check compares the project with what [Guard.Begin] noted. It takes nothing on the guest's word.
func (g *Guard) check() (notices []*api.Notice) {
	after := g.snapshot()
	all := changes(g.before, after)
	slices.SortFunc(all, func(a, b change) int { return strings.Compare(a.path, b.path) })
	policy := protect.New(g.Rules)
	var breached, others []change
	for _, c := range all {
		request := protect.Change{Path: c.path, NewFolder: c.folder}
		if g.cmd.Scratch {
			request.Fresh = min(strings.Count(c.path, "/"), 1)
		}
		switch {
		case isGitHousekeeping(c.path) || path.Base(c.path) == ".DS_Store":
		case policy.Write(request).Refusal != nil || g.isProtectedLink(policy, c, after):
			breached = append(breached, c)
		case !slices.Contains(expected, path.Base(c.path)):
			others = append(others, c)
		}
	}

	if len(others) > 0 && !g.cmd.Scratch {
		notices = append(notices, &api.Notice{Text: "changed outside node_modules and the lockfile: " + listed(outermost(others), 8)})
	}
	if after.cutShort || g.before.cutShort {
		notices = append(notices, &api.Notice{Text: fmt.Sprintf("the check for changed files was cut short: it looks at up to %d files for up to %v, "+
			"protected and shallow folders first", snapshotBudget.entries, snapshotBudget.time)})
	}
	if hidden := slices.DeleteFunc(after.unreadable, func(dir string) bool { return slices.Contains(g.before.unreadable, dir) }); len(hidden) > 0 {
		notices = append(notices, &api.Notice{
			Urgent: true, Text: "WARNING: could not check what became unreadable while the command ran: " + listed(hidden, 5),
			Hint: "make it readable with `chmod u+rx`, and look at what it holds",
		})
	}
	if planted := plantedRepositories(others, after); len(planted) > 0 {
		notices = append(notices, &api.Notice{
			Urgent: true, Text: "WARNING: a bare git repository was planted or altered in " + listed(planted, 5),
			Hint: "git runs what its configuration says, even for a shell's prompt: do not cd into it or open it, and delete it unless you expect it",
		})
	}
	if len(breached) > 0 {
		notices = append(notices, &api.Notice{
			Urgent: true, Text: "WARNING: protected files changed while the command ran: " + listed(outermost(breached), 10),
			Hint: "if that was not you or your editor, the sandbox's guard has failed: run `fend stop`, and review them before you use git or an editor here",
		})
	}
	return notices
}

// isProtectedLink is for a symlink that only leads to a protected path, as .github does.
func (g *Guard) isProtectedLink(policy *protect.Policy, c change, after *snapshot) bool {
	now, _ := after.lookup(c.path)
	return !g.cmd.Scratch && now != nil && now.isLink() && policy.Write(protect.Change{Path: c.path, Symlink: true}).Refusal != nil
}

func isGitHousekeeping(rel string) bool {
	_, inside, ok := strings.Cut("/"+protect.Fold(rel), "/.git/")
	return ok && !slices.ContainsFunc(strings.Split(inside, "/"), func(name string) bool { return slices.Contains(gitSettings, name) })
}

func plantedRepositories(changed []change, after *snapshot) (planted []string) {
	looked := map[string]bool{}
	for _, c := range changed {
		for dir := path.Dir(c.path); !looked[dir]; dir = path.Dir(dir) {
			if looked[dir] = true; after.isRepository(dir) && !inGitFolder(dir+"/") {
				planted = append(planted, dir+"/")
			}
		}
	}
	return planted
}

// outermost describes sorted changes, with a new or deleted folder standing for all that is in it.
func outermost(sorted []change) (lines []string) {
	whole := map[string]bool{}
	for _, c := range sorted {
		inWhole := whole[path.Dir(c.path)]
		if c.folder && (inWhole || c.how != "changed") {
			whole[c.path] = true
		}
		if inWhole {
			continue
		}
		line := c.path
		if c.folder {
			line += "/"
		}
		if c.how != "changed" {
			line += " (" + c.how + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

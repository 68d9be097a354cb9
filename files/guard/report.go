package guard

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/internal/facts"
)

const (
	// maxRefusals is how many of the guest's refusals are read, and maxShown how many get a line.
	maxRefusals, maxShown = 200, 6
	// maxFlags is how many paths a remedy names.
	maxFlags = 8
	// maxLine is the longest command that a remedy repeats.
	maxLine = 100
)

// Report says what the user should know about the files of a command that has
// ended. exit is nil if the command was lost. An urgent notice means that the
// host's own check has found something wrong.
func (g *Guard) Report(exit *api.Exit) []facts.Fact {
	refused := distinct(exit.GetFiles().GetRefused())
	notices := []facts.Fact{g.refusalNotice(refused, exit), scaffoldNotice(exit.GetFiles())}
	if exit.GetStatus() != 0 && !g.cmd.Scratch {
		notices = append(notices, g.foreignPackages())
	}
	if g.before != nil {
		notices = append(notices, g.checkSnapshot())
	}
	return slices.DeleteFunc(notices, func(n facts.Fact) bool { return n == nil })
}

// distinct returns the guest's refusals, each once, and those of a repository's history as one.
func distinct(all []*api.Refusal) (kept []*api.Refusal) {
	for _, r := range all[:min(len(all), maxRefusals)] {
		if !slices.ContainsFunc(kept, func(k *api.Refusal) bool {
			bothGit := k.GetRemedy() == api.Refusal_REMEDY_ALLOW_GIT && r.GetRemedy() == api.Refusal_REMEDY_ALLOW_GIT
			return bothGit || (k.GetPath() == r.GetPath() && k.GetRead() == r.GetRead())
		}) {
			kept = append(kept, r)
		}
	}
	return kept
}

func (g *Guard) refusalNotice(refused []*api.Refusal, exit *api.Exit) facts.Fact {
	if len(refused) == 0 {
		return nil
	}
	var first []facts.FileRefusal
	for _, r := range refused[:min(len(refused), maxShown)] {
		first = append(first, facts.FileRefusal{Path: r.GetPath(), Reason: r.GetReason(), Read: r.GetRead()})
	}
	more := int64(len(refused)-len(first)) + min(max(exit.GetFiles().GetMore(), 0), 1<<30)
	return facts.FilesRefused{First: first, More: more, Rerun: g.remedy(refused, exit.GetStatus() == 0)}
}

func (g *Guard) remedy(refused []*api.Refusal, succeeded bool) facts.Rerun {
	var toAllow []string
	git, writes, allowable := false, false, false
	for _, r := range refused {
		switch rel := r.GetAllowWrite(); {
		case r.GetRemedy() == api.Refusal_REMEDY_ALLOW_GIT && !g.cmd.Install:
			git, allowable = true, true
		case r.GetRemedy() == api.Refusal_REMEDY_ALLOW_WRITE && isSafeArgument(rel):
			toAllow, writes, allowable = append(toAllow, rel), writes || !r.GetRead(), true
		}
	}
	if !allowable {
		return facts.Rerun{}
	}
	if g.cmd.Install && !g.cmd.Scratch {
		if step, found := g.installRemedy(toAllow, writes, succeeded); found {
			return step
		}
	}
	rerun := facts.Rerun{Flags: g.flags(toAllow, git), Here: g.cmd.Search.Here, Scratch: g.cmd.Scratch}
	if line := g.cmd.Line; len(line) <= maxLine && line == commandLine(g.cmd.Argv) {
		rerun.Line = line
	}
	return rerun
}

// isSafeArgument reports whether a path from the guest may be put in a suggested command.
// The guest could craft one that misleads the user.
func isSafeArgument(rel string) bool {
	return filepath.IsLocal(rel) && rel == path.Clean(rel) && rel != "." && rel == shown(rel) && !strings.ContainsAny(rel, "`*")
}

// flags returns the flags that the user gave, plus those that allow the paths in toAllow
// and, if git is set, commits.
func (g *Guard) flags(toAllow []string, git bool) (flags []string) {
	if git || (g.cmd.AllowGit && !g.cmd.Install) {
		flags = append(flags, "--allow-git")
	}
	paths := slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.allowWriteFlags, toAllow))))
	for _, rel := range paths[:min(len(paths), maxFlags)] {
		flags = append(flags, "--allow-write "+g.asArgument(rel))
	}
	return flags
}

// asArgument returns rel as the user would type it in the current folder.
func (g *Guard) asArgument(rel string) string {
	fromHere, _ := filepath.Rel(g.cmd.Subdir, rel)
	if strings.IndexAny(fromHere, "~-=") == 0 {
		fromHere = "./" + fromHere
	}
	return install.Quote(fromHere)
}

func commandLine(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = install.Quote(arg)
	}
	return strings.Join(words, " ")
}

func scaffoldNotice(files *api.FileReport) facts.Fact {
	if len(files.GetScaffolded()) == 0 {
		return nil
	}
	return facts.Scaffolded{Paths: files.GetScaffolded()}
}

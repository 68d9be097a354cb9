package protect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
)

// A Policy is what one command may do. A deny pattern wins over everything else.
type Policy struct {
	install, allowGit               bool
	allowWrite, denyWrite, denyRead []pattern
	found                           []foundPath
	// gitConfigs are folded.
	gitConfigs []string
	// committedTokens and virtualEnvs are as the host spells them.
	committedTokens, virtualEnvs []string
	emptyFolder                  string
}

// A foundPath is one that the host has found to be as trusted as a protected name.
type foundPath struct {
	pattern
	reason string
	hidden bool
}

// New returns the policy of a command. With a nil guard, it is the table alone.
func New(guard *control.Guard) *Policy {
	p := &Policy{
		install: guard.GetInstall(), allowGit: guard.GetAllowGit() && !guard.GetInstall(),
		allowWrite: compile(guard.GetAllowWrite()), denyWrite: compile(guard.GetDenyWrite()), denyRead: compile(guard.GetDenyRead()),
		committedTokens: guard.GetCommittedTokens(), virtualEnvs: guard.GetVirtualEnvs(), emptyFolder: guard.GetEmptyFolder(),
	}
	for _, found := range guard.GetProtected() {
		p.found = append(p.found, foundPath{plain(found.GetPath()), cmp.Or(found.GetReason(), "it is protected"), found.GetHidden()})
	}
	for _, rel := range guard.GetGitConfigs() {
		p.gitConfigs = append(p.gitConfigs, Fold(rel))
	}
	return p
}

// A Change is the creation, alteration or removal of one entry.
type Change struct {
	Path string
	// Symlink and Folder say that the entry is one, and NewFolder that it is an empty folder to be made.
	Symlink, Folder, NewFolder bool
	// Fresh, unless it is 0, is how many of the path's names lead to the
	// outermost folder on it that this command created.
	Fresh int
}

// A Verdict is the answer to a [Change].
type Verdict struct {
	// Refusal is nil if the change is allowed.
	Refusal *api.Refusal
	// Hold, unless it is empty, says why the change must wait for the host's decision.
	Hold string
	// Guarded says that the path is protected, though perhaps not from this command.
	Guarded bool
	// Scaffolded is the protected path, if only a fresh folder allows the change.
	Scaffolded string
	// Plan, unless it is 0, must find the file's contents harmless.
	Plan Plan
}

// Lands reports whether the change goes straight to the host's folder.
func (v Verdict) Lands() bool { return v.Refusal == nil && v.Hold == "" }

// Temporary starts the name of a file that fend is about to rename into place. A
// command that had it open could read or change whatever it became.
const (
	Temporary       = ".fend-tmp-"
	temporaryReason = "it is a temporary file of fend's own"
)

// ByInstall is why an install's changes are held, if they are of no protected path.
const ByInstall = "an install may change only dependencies, and files that git ignores"

// Write decides a change. An install's is held unless it is in a dependency
// folder: the host lets its lockfile and the like land when it has ended.
func (p *Policy) Write(c Change) Verdict {
	at := p.parse(c.Path)
	// A symlink on the way to a path decides what is found there.
	applies := func(to pattern) bool { return to.covers(at.folded) || c.Symlink && to.passes(at.folded) }
	if slices.ContainsFunc(p.denyWrite, applies) {
		return Verdict{Guarded: true, Refusal: &api.Refusal{Path: c.Path, Reason: "files.deny_write names it"}}
	}
	if strings.HasPrefix(at.base(), Temporary) {
		return Verdict{Guarded: true, Refusal: &api.Refusal{Path: c.Path, Reason: temporaryReason}}
	}
	name, named := at.protected()
	if !named && c.Symlink {
		name, named = at.leadsToProtected()
	}
	if !named && at.base() == gitHead.name && !c.Folder && !c.NewFolder && !at.inPackages() {
		name, named = match{gitHead, len(at.parts) - 1, len(at.parts)}, true
	}
	found := slices.IndexFunc(p.found, func(f foundPath) bool { return applies(f.pattern) })
	if !named && found < 0 {
		if p.install && !at.inPackages() && (!c.NewFolder || at.base() != yarnFolder) && !p.lifts(at, name, c.NewFolder) {
			return Verdict{Hold: ByInstall}
		}
		return Verdict{}
	}
	if name.name == gitName {
		// Git writes FILE.lock, and renames it.
		at = parse(strings.TrimSuffix(c.Path, ".lock"))
		if len(at.parts) == name.end {
			at = parse(c.Path)
		}
	}
	switch {
	// An empty .git is of use only to a command that may fill it.
	case p.lifts(at, name, c.NewFolder && at.base() != gitName):
		return Verdict{Guarded: true}
	case found >= 0:
		return Verdict{Guarded: true, Hold: p.found[found].reason}
	case name.name == gitName && isGitState(at.parts[name.end:]):
		return p.writeHistory(at, name, c.Symlink)
	case p.scaffolds(c, at, name):
		return Verdict{Guarded: true, Scaffolded: at.upTo(name.end)}
	}
	return Verdict{Guarded: true, Hold: name.reason}
}

// writeHistory decides a change to git's objects, refs or index. Those cannot be
// held, since the host's git goes on changing them.
func (p *Policy) writeHistory(at place, name match, symlink bool) Verdict {
	refusal := &api.Refusal{Path: at.given, Reason: "it is part of the repository's history", Remedy: api.Refusal_REMEDY_ALLOW_GIT}
	switch {
	case symlink:
		refusal.Reason, refusal.Remedy, refusal.AllowWrite = "git would follow the symlink", api.Refusal_REMEDY_ALLOW_WRITE, at.given
	case p.allowGit:
		return Verdict{Guarded: true, Plan: planOf(at.parts)}
	case p.install:
		refusal.Remedy, refusal.AllowWrite = api.Refusal_REMEDY_ALLOW_WRITE, at.upTo(name.end)
	}
	return Verdict{Guarded: true, Refusal: refusal}
}

// scaffolds reports whether the name is in a folder that the command made, or found empty.
func (p *Policy) scaffolds(c Change, at place, name match) bool {
	if p.install || name.makesProject() || name.protectedName == gitHead {
		return false
	}
	return 0 < c.Fresh && c.Fresh <= name.start || p.emptyFolder == "." || p.emptyFolder != "" && within(at.upTo(name.start), p.emptyFolder)
}

// Denies reports whether no flag and no answer could let the change land.
func (v Verdict) Denies() bool {
	return v.Refusal != nil && v.Refusal.GetRemedy() == api.Refusal_REMEDY_NONE
}

// lifts reports whether allow_write takes the protection from a place. A
// wildcard or a parent folder is not enough for a name that makes a project.
func (p *Policy) lifts(at place, name match, newFolder bool) bool {
	return slices.ContainsFunc(p.allowWrite, func(allow pattern) bool {
		return (allow.covers(at.folded) || newFolder && allow.passes(at.folded)) && (!name.makesProject() || allow.spells(name.name))
	})
}

// HarmfulPlan is the refusal of contents that are not [Plan.Harmless].
func HarmfulPlan(rel string) *api.Refusal {
	return &api.Refusal{
		Path: strings.TrimSuffix(rel, ".lock"), Reason: "git on the host would run the commands in it",
		Remedy: api.Refusal_REMEDY_ALLOW_WRITE, AllowWrite: path.Dir(rel),
	}
}

// Read returns nil if the command may read the file at rel, and so give it
// another name. It calls content only where the name does not settle that.
func (p *Policy) Read(rel string, content func() ([]byte, error)) *api.Refusal {
	if strings.HasPrefix(Fold(path.Base(rel)), Temporary) {
		return &api.Refusal{Path: rel, Read: true, Reason: temporaryReason}
	}
	if !p.HidesAny() {
		return nil
	}
	at := p.parse(rel)
	if slices.ContainsFunc(p.denyRead, func(deny pattern) bool { return deny.covers(at.folded) }) {
		return &api.Refusal{Path: rel, Read: true, Reason: "files.deny_read names it"}
	}
	var reason string
	if i := slices.IndexFunc(p.found, func(f foundPath) bool { return f.hidden && f.covers(at.folded) }); i >= 0 {
		reason = p.found[i].reason
	} else if p.install {
		reason = at.secretReason(content)
	}
	if reason == "" || p.lifts(at, match{}, false) {
		return nil
	}
	return &api.Refusal{Path: rel, Read: true, Reason: reason, Remedy: api.Refusal_REMEDY_ALLOW_WRITE, AllowWrite: rel}
}

// HidesAny reports whether [Policy.Read] may refuse anything.
func (p *Policy) HidesAny() bool {
	return p.install || len(p.denyRead) > 0 || slices.ContainsFunc(p.found, func(f foundPath) bool { return f.hidden })
}

// Redacts reports whether the command sees the file without its tokens. One whose
// changes to it land sees all of it, or saving it would lose the tokens. Any
// commit adds to git's logs, so only allow_write shows those whole.
func (p *Policy) Redacts(c Change) bool {
	if p.GitFile(c.Path) == GitLog {
		at := parse(c.Path)
		name, _ := at.protected()
		return !p.lifts(at, name, false)
	}
	return p.TokenFile(c.Path) != 0 && !p.Write(c).Lands() && !slices.Contains(p.committedTokens, c.Path)
}

// Reaches reports whether anything at or below dir may be refused or held.
func (p *Policy) Reaches(dir string) bool {
	at := p.parse(dir)
	return !at.inPackages() || p.names(at)
}

// Restricts is [Policy.Reaches] for a folder on the sandbox's disk, where the host runs nothing.
// Unless it is true, the command may use the folder without the filter.
func (p *Policy) Restricts(dir string) bool {
	at := p.parse(dir)
	return p.install && !at.inPackages() || p.names(at)
}

// Install reports whether the command is one.
func (p *Policy) Install() bool { return p.install }

// names reports whether a place is protected, or a pattern may cover anything at or below it.
func (p *Policy) names(at place) bool {
	_, named := at.protected()
	reaches := func(to pattern) bool { return to.reaches(at.folded) }
	return named || slices.ContainsFunc(p.denyWrite, reaches) || slices.ContainsFunc(p.denyRead, reaches) ||
		slices.ContainsFunc(p.found, func(f foundPath) bool { return reaches(f.pattern) })
}

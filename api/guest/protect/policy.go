package protect

import (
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
	}
	for _, found := range guard.GetProtected() {
		p.found = append(p.found, foundPath{plain(found.GetPath()), found.GetReason(), found.GetHidden()})
	}
	for _, rel := range guard.GetGitConfigs() {
		p.gitConfigs = append(p.gitConfigs, Fold(rel))
	}
	return p
}

// A Change is the creation, alteration or removal of one entry.
type Change struct {
	Path string
	// Symlink says that the entry is one, and NewFolder that it is an empty folder to be made.
	Symlink, NewFolder bool
	// Fresh, unless it is 0, is how many of the path's names lead to the
	// outermost folder on it that this command created.
	Fresh int
}

// A Verdict is the answer to a [Change].
type Verdict struct {
	// Refusal is nil if the change is allowed.
	Refusal *api.Refusal
	// Guarded says that some commands may not make the change.
	Guarded bool
	// Scaffolded is the protected path, if only a fresh folder allows the change.
	Scaffolded string
	// Plan, unless it is 0, must find the file's contents harmless.
	Plan Plan
}

// Write decides a change.
func (p *Policy) Write(c Change) Verdict {
	at := parse(c.Path)
	// A symlink on the way to a path decides what is found there.
	applies := func(to pattern) bool { return to.covers(at.folded) || c.Symlink && to.passes(at.folded) }
	if slices.ContainsFunc(p.denyWrite, applies) {
		return Verdict{Guarded: true, Refusal: &api.Refusal{Path: c.Path, Reason: "files.deny_write names it"}}
	}
	name, named := at.protected()
	if !named && c.Symlink {
		name, named = at.leadsToProtected()
	}
	if at.folded == rootHead.name && !c.NewFolder {
		name, named = match{protectedName: rootHead, end: 1}, true
	}
	found := slices.IndexFunc(p.found, func(f foundPath) bool { return applies(f.pattern) })
	if !named && found < 0 {
		return Verdict{}
	}
	if name.name == gitName {
		// Git writes FILE.lock, and renames it.
		at = parse(strings.TrimSuffix(c.Path, ".lock"))
		if len(at.parts) == name.end {
			at = parse(c.Path)
		}
	}
	// An empty .git is of use only to a command that may fill it.
	if p.lifts(at, name, c.NewFolder && at.base() != gitName) {
		return Verdict{Guarded: true}
	}
	refusal := &api.Refusal{Path: at.given, Reason: name.reason, Remedy: api.Refusal_REMEDY_ALLOW_WRITE, AllowWrite: at.given}
	switch {
	case found >= 0:
		refusal.Reason = p.found[found].reason
	case name.name == gitName && !c.Symlink && isGitState(at.parts[name.end:]):
		if p.allowGit {
			return Verdict{Guarded: true, Plan: planOf(at.parts)}
		}
		refusal.Reason, refusal.AllowWrite = "it is part of the repository's history", at.upTo(name.end)
		if !p.install {
			refusal.Remedy, refusal.AllowWrite = api.Refusal_REMEDY_ALLOW_GIT, ""
		}
	case !p.install && !name.makesProject() && 0 < c.Fresh && c.Fresh <= name.start:
		return Verdict{Guarded: true, Scaffolded: at.upTo(name.end)}
	}
	return Verdict{Guarded: true, Refusal: refusal}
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
	if !p.HidesAny() {
		return nil
	}
	at := parse(rel)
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

// Redacts reports whether the command sees the file without its tokens. One that
// may write its settings sees all of them, or saving them would lose the tokens.
// Any commit adds to git's logs, so only allow_write shows those whole.
func (p *Policy) Redacts(c Change) bool {
	kind := p.GitFile(c.Path)
	if kind == GitLog {
		at := parse(c.Path)
		name, _ := at.protected()
		return !p.lifts(at, name, false)
	}
	return (kind == GitConfig || HoldsTokens(c.Path)) && p.Write(c).Refusal != nil
}

// Reaches reports whether anything at or below dir may be refused.
func (p *Policy) Reaches(dir string) bool {
	at := parse(dir)
	_, named := at.protected()
	reaches := func(to pattern) bool { return to.reaches(at.folded) }
	return named || !at.inPackages() || slices.ContainsFunc(p.denyWrite, reaches) || slices.ContainsFunc(p.denyRead, reaches) ||
		slices.ContainsFunc(p.found, func(f foundPath) bool { return reaches(f.pattern) })
}

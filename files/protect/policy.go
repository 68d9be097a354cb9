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
	// committedTokens, linkedTokens and virtualEnvs are as the host spells them.
	committedTokens, linkedTokens, virtualEnvs []string
	emptyFolder                                string
}

// A foundPath is a path that the host found to need protection, such as the target of a
// protected symlink.
type foundPath struct {
	pattern
	reason string
	hidden bool
}

// New returns the policy of a command. With a nil guard, only the built-in protected names apply.
func New(guard *control.Guard) *Policy {
	p := &Policy{
		install: guard.GetInstall(), allowGit: guard.GetAllowGit() && !guard.GetInstall(),
		allowWrite: compile(guard.GetAllowWrite()), denyWrite: compile(guard.GetDenyWrite()), denyRead: compile(guard.GetDenyRead()),
		committedTokens: guard.GetCommittedTokens(), linkedTokens: guard.GetLinkedTokens(),
		virtualEnvs: guard.GetVirtualEnvs(), emptyFolder: guard.GetEmptyFolder(),
	}
	for _, found := range guard.GetProtected() {
		p.found = append(p.found, foundPath{literalPattern(found.GetPath()), cmp.Or(found.GetReason(), "it is protected"), found.GetHidden()})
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
	// Fresh, unless it is 0, is the depth of the outermost folder on the path that this
	// command created. It is 1 for app/.vscode/tasks.json if the command created app.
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
	// Scaffolded is the protected path, if the change is allowed only because the command
	// created its folder, as a project generator does.
	Scaffolded string
	// Plan, unless it is 0, allows the change only if [Plan.Harmless] accepts the file's contents.
	Plan Plan
}

// Lands reports whether the change goes straight to the host's folder.
func (v Verdict) Lands() bool { return v.Refusal == nil && v.Hold == "" }

// Temporary starts the name of a file that fend is about to rename into place. Commands may
// not open such a file: an open descriptor would give access to the file that it becomes.
const (
	Temporary       = ".fend-tmp-"
	temporaryReason = "it is a temporary file of fend's own"
)

// ByInstall is the reason for holding an install's change to a path that is not protected.
const ByInstall = "an install may change only dependencies, and files that git ignores"

// Write decides a change. An install's is held unless it is in a dependency
// folder: the host lets its lockfile and the like land when it has ended.
func (p *Policy) Write(c Change) Verdict {
	at := p.parse(c.Path)
	// A symlink on the way to a path decides what is found there.
	applies := func(to pattern) bool { return to.covers(at.folded) || c.Symlink && to.goesThrough(at.folded) }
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
	if !named && at.base() == gitHead.name && !c.Folder && !c.NewFolder && !at.inDependencies() {
		name, named = match{gitHead, len(at.parts) - 1, len(at.parts)}, true
	}
	found := slices.IndexFunc(p.found, func(f foundPath) bool { return applies(f.pattern) })
	if !named && found < 0 {
		if p.install && !at.inDependencies() && (!c.NewFolder || !holdsDependencies(at.base())) && !p.allowWriteCovers(at, name, c.NewFolder) {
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
	case p.allowWriteCovers(at, name, c.NewFolder && at.base() != gitName):
		return Verdict{Guarded: true}
	case found >= 0:
		return Verdict{Guarded: true, Hold: p.found[found].reason}
	case name.name == gitName && isGitState(at.parts[name.end:]):
		return p.writeHistory(at, name, c.Symlink)
	case p.isScaffolding(c, at, name):
		return Verdict{Guarded: true, Scaffolded: at.upTo(name.end)}
	}
	return Verdict{Guarded: true, Hold: name.reason}
}

// writeHistory decides a change to git's objects, refs or index. Those cannot be
// held, since the host's git goes on changing them.
func (p *Policy) writeHistory(at parsedPath, name match, symlink bool) Verdict {
	refusal := &api.Refusal{Path: at.original, Reason: "it is part of the repository's history", Remedy: api.Refusal_REMEDY_ALLOW_GIT}
	switch {
	case symlink:
		refusal.Reason, refusal.Remedy, refusal.AllowWrite = "git would follow the symlink", api.Refusal_REMEDY_ALLOW_WRITE, at.original
	case p.allowGit:
		return Verdict{Guarded: true, Plan: planOf(at.parts)}
	case p.install:
		refusal.Remedy, refusal.AllowWrite = api.Refusal_REMEDY_ALLOW_WRITE, at.upTo(name.end)
	}
	return Verdict{Guarded: true, Refusal: refusal}
}

// isScaffolding reports whether the protected name is in a folder that the command created
// or found empty.
func (p *Policy) isScaffolding(c Change, at parsedPath, name match) bool {
	if p.install || name.definesProject() || name.protectedName == gitHead {
		return false
	}
	return 0 < c.Fresh && c.Fresh <= name.start || p.emptyFolder == "." || p.emptyFolder != "" && within(at.upTo(name.start), p.emptyFolder)
}

// Denies reports whether no flag and no answer could let the change land.
func (v Verdict) Denies() bool {
	return v.Refusal != nil && v.Refusal.GetRemedy() == api.Refusal_REMEDY_NONE
}

// allowWriteCovers reports whether allow_write overrides the protection of a path. For .git
// and .fend.toml the pattern must name them: a wildcard or a parent folder is not enough.
func (p *Policy) allowWriteCovers(at parsedPath, name match, newFolder bool) bool {
	return slices.ContainsFunc(p.allowWrite, func(allow pattern) bool {
		return (allow.covers(at.folded) || newFolder && allow.goesThrough(at.folded)) && (!name.definesProject() || allow.namesLiterally(name.name))
	})
}

// HarmfulPlan is the refusal of contents that are not [Plan.Harmless].
func HarmfulPlan(rel string) *api.Refusal {
	return &api.Refusal{
		Path: strings.TrimSuffix(rel, ".lock"), Reason: "git on the host would run the commands in it",
		Remedy: api.Refusal_REMEDY_ALLOW_WRITE, AllowWrite: path.Dir(rel),
	}
}

// Read returns nil if the command may read the file at rel, which also lets it rename or
// link the file. It calls content only if the name alone does not decide.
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
	if reason == "" || p.allowWriteCovers(at, match{}, false) {
		return nil
	}
	return &api.Refusal{Path: rel, Read: true, Reason: reason, Remedy: api.Refusal_REMEDY_ALLOW_WRITE, AllowWrite: rel}
}

// HidesAny reports whether [Policy.Read] may refuse anything.
func (p *Policy) HidesAny() bool {
	return p.install || len(p.denyRead) > 0 || slices.ContainsFunc(p.found, func(f foundPath) bool { return f.hidden })
}

// Redacts reports whether the command sees the file without its tokens. A command that may
// write the file directly sees all of it, since saving it would otherwise lose the tokens.
// Git's logs are an exception: every commit writes them, so only allow_write shows them in
// full.
func (p *Policy) Redacts(c Change) bool {
	if p.GitFile(c.Path) == GitLog {
		at := parse(c.Path)
		name, _ := at.protected()
		return !p.allowWriteCovers(at, name, false)
	}
	return p.TokenFile(c.Path) != 0 && !p.Write(c).Lands() && !slices.Contains(p.committedTokens, c.Path)
}

// LinkedTokens returns the hard-linked files whose tokens the command would see if rel were
// another name for one of them.
func (p *Policy) LinkedTokens(rel string) (files []string) {
	for _, file := range p.linkedTokens {
		if p.Redacts(Change{Path: file}) && (p.TokenFile(rel) != p.TokenFile(file) || !p.Redacts(Change{Path: rel})) {
			files = append(files, file)
		}
	}
	return files
}

// Reaches reports whether anything at or below dir may be refused or held.
func (p *Policy) Reaches(dir string) bool {
	at := p.parse(dir)
	return !at.inDependencies() || p.hasRuleFor(at)
}

// Restricts is [Policy.Reaches] for a folder on the sandbox's disk, where the host runs nothing.
// Unless it is true, the command may use the folder without the filter.
func (p *Policy) Restricts(dir string) bool {
	at := p.parse(dir)
	return p.install && !at.inDependencies() || p.hasRuleFor(at)
}

// Install reports whether the command is an install.
func (p *Policy) Install() bool { return p.install }

// hasRuleFor reports whether a path is protected, or a pattern may cover anything at or below it.
func (p *Policy) hasRuleFor(at parsedPath) bool {
	_, named := at.protected()
	reaches := func(to pattern) bool { return to.reaches(at.folded) }
	return named || slices.ContainsFunc(p.denyWrite, reaches) || slices.ContainsFunc(p.denyRead, reaches) ||
		slices.ContainsFunc(p.found, func(f foundPath) bool { return reaches(f.pattern) })
}

//go:build linux

package workspace

import (
	"cmp"
	"errors"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/guest-agent/shares"
)

// judged returns the path by which a policy knows rel. The project's own part of
// a worktree's git folder is taken for .git itself.
func (f *filter) judged(rel string) string {
	switch rest, own := strings.CutPrefix(rel, f.worktree+"/"); {
	case f.worktree == "":
		return rel
	case own:
		return ".git/" + rest
	case rel == ".":
		return ".git"
	}
	return ".git/" + rel
}

// hostPath returns the path by which the host knows rel.
func (f *filter) hostPath(rel string) string {
	if f.worktree == "" {
		return rel
	}
	return path.Join(".git", rel)
}

// fromHostPath undoes hostPath, and reports whether the path is this filter's.
func (f *filter) fromHostPath(name string) (rel string, ours bool) {
	rel, inGit := strings.CutPrefix(name, ".git/")
	if f.worktree != "" {
		return rel, inGit
	}
	return name, !inGit || !f.linked
}

// change describes a change to an entry of that kind.
func (f *filter) change(c caller, at place, kind uint32) protect.Change {
	change := protect.Change{Path: f.judged(at.path), Symlink: kind == unix.S_IFLNK, Folder: kind == unix.S_IFDIR}
	if at.packages == nil && f.worktree == "" {
		change.Fresh = c.freshDepth(f.nodes.folders(at))
	}
	return change
}

// inOverlay stands for the reason of a change to what is held already. The host finds the real one.
const inOverlay = "it is part of a held change"

// judge decides a change to a place.
func (f *filter) judge(c caller, at place, change protect.Change) protect.Verdict {
	verdict := c.policy.Write(change)
	_, top, held := at.overlay.find(at.path)
	switch {
	// A repository that is held as a whole has no history on the host to protect.
	case verdict.Denies(), verdict.Refusal != nil && (!held || strings.Contains("/"+protect.Fold(f.judged(top)), "/.git/")):
		return verdict
	case held:
		return protect.Verdict{Hold: inOverlay}
	case f.store.isPrivate(at.path):
		return protect.Verdict{}
	}
	return verdict
}

// permit is judge, and reports what the command's user should hear of.
func (f *filter) permit(c caller, at place, change protect.Change) (protect.Verdict, error) {
	verdict := f.judge(c, at, change)
	if _, fixed := f.rewritten[at.path]; verdict.Refusal != nil {
		return verdict, c.refuse(verdict.Refusal)
	} else if fixed {
		return verdict, unix.EROFS
	}
	if verdict.Scaffolded != "" {
		c.scaffolded(verdict.Scaffolded)
	}
	return verdict, nil
}

// permitRead also notes a secret file. The kernel caches no open, so every read follows one.
func (f *filter) permitRead(c caller, at place) error {
	name, content := f.judged(at.path), func() ([]byte, error) { return at.store.contentUpTo(at.path, maxExamined) }
	if at.overlay.isSecret(at.path) {
		return c.refuse(cmp.Or(c.policy.Read(name, unknownContent), &api.Refusal{Path: name, Read: true, Reason: "it holds a secret"}))
	}
	// What the command has written itself is no secret from it.
	if at.overlay == nil {
		if refusal := c.policy.Read(name, content); refusal != nil {
			return c.refuse(refusal)
		}
	}
	if protect.IsSecret(name, content) {
		c.readSecret(name)
	}
	return nil
}

func unknownContent() ([]byte, error) { return nil, unix.ENODATA }

// hidden says why the command may not read the host's file st, under this name or another.
func (f *filter) hidden(c caller, at place, st *unix.Statx_t) *api.Refusal {
	names := []string{at.path}
	if c.policy.HidesAny() {
		aliases, err := f.aliasesOf(c, at, st)
		if err != nil {
			return &api.Refusal{Path: f.judged(at.path), Read: true, Reason: "its other names could not be checked"}
		}
		names = append(names, aliases...)
	}
	for _, rel := range names {
		if refusal := c.policy.Read(f.judged(rel), func() ([]byte, error) { return f.store.contentUpTo(rel, maxExamined) }); refusal != nil {
			return refusal
		}
		if rel != at.path && c.policy.Redacts(protect.Change{Path: f.judged(rel)}) {
			return &api.Refusal{Path: f.judged(rel), Read: true, Reason: "it may hold a token", Remedy: api.Refusal_REMEDY_ALLOW_WRITE, AllowWrite: f.judged(rel)}
		}
	}
	return nil
}

// permitAliases judges the use of a file by its other names in the project. No
// command can give a guarded file one, but the host can. A write that would reach
// a guarded name cannot be held, since the name that it came by is an ordinary one.
func (f *filter) permitAliases(c caller, at place, st *unix.Statx_t, read, write bool) error {
	if st.Nlink < 2 || !f.onHost(at) {
		return nil
	}
	if read && c.policy.HidesAny() {
		if refusal := f.hidden(c, at, st); refusal != nil {
			return c.refuse(refusal)
		}
	}
	if !write {
		return nil
	}
	aliases, err := f.aliasesOf(c, at, st)
	if err != nil {
		return err
	}
	for _, alias := range aliases {
		name := f.judged(alias)
		switch verdict := c.policy.Write(protect.Change{Path: name}); {
		case verdict.Refusal != nil:
			return c.refuse(verdict.Refusal)
		case verdict.Hold != "":
			return c.refuse(&api.Refusal{Path: name, Reason: verdict.Hold, Remedy: api.Refusal_REMEDY_ALLOW_WRITE, AllowWrite: name})
		case verdict.Plan != 0:
			return c.refuse(protect.HarmfulPlan(name))
		}
	}
	return nil
}

// aliasesOf returns the guarded names that may be hard links to the file st.
func (f *filter) aliasesOf(c caller, at place, st *unix.Statx_t) (aliases []string, err error) {
	if st.Nlink < 2 || kindOf(st) != unix.S_IFREG {
		return nil, nil
	}
	find, _ := c.aliases.LoadOrStore(f, sync.OnceValues(func() ([]string, error) { return f.guardedLinks(c.policy) }))
	links, err := find.(func() ([]string, error))()
	if err != nil {
		c.aliases.Delete(f)
		return nil, err
	}
	for _, rel := range links {
		if rel != at.path && f.store.mayBeLinked(at.path, st, rel) {
			aliases = append(aliases, rel)
		}
	}
	return aliases, nil
}

// mayBeLinked reports whether other may be a name of the file that was st, at rel. A Mac's share
// gives each link its own inode number, so there only a size or a time can tell two files apart.
func (s *store) mayBeLinked(rel string, st *unix.Statx_t, other string) bool {
	theirs, err := s.statWith(other, unix.AT_STATX_FORCE_SYNC)
	switch {
	case err != nil:
		return !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESTALE)
	case identify(&theirs) == identify(st):
		return true
	case !s.caches:
		return false
	}
	alike := func(now *unix.Statx_t) bool {
		return now.Size == st.Size && now.Mtime == st.Mtime && now.Ctime == st.Ctime
	}
	// The difference proves nothing if the file has changed between the two looks.
	now, err := s.statWith(rel, unix.AT_STATX_FORCE_SYNC)
	return alike(&theirs) || s.folds && (err != nil || !alike(&now))
}

// guardedLinks finds the guarded files that have several names.
func (f *filter) guardedLinks(policy *protect.Policy) (links []string, _ error) {
	err := f.store.walk(".", func(rel string, kind uint32) bool {
		name := f.judged(rel)
		if kind != unix.S_IFREG {
			// A local clone links every object, and git checks them by their hashes.
			return policy.Reaches(name) && !strings.HasSuffix("/"+name, "/.git/objects")
		}
		if policy.Write(protect.Change{Path: name}).Guarded || policy.Read(name, unknownContent) != nil {
			if st, err := f.store.stat(rel); err == nil && st.Nlink > 1 || shares.Exhausted(err) {
				links = append(links, rel)
			}
		}
		return false
	})
	if shares.Exhausted(err) {
		return nil, err
	}
	return links, nil // what else cannot be listed holds nothing that the host's tools would find
}

// permitLink lets no guarded file have a second name, since the next command
// could use that one. Nor does a link cross between the host's folder and the
// sandbox's disk. Where the names themselves are allowed this is not reported: git, cp and
// the package managers fall back on a rename or a copy.
func (f *filter) permitLink(c caller, from, to place, st *unix.Statx_t) (held bool, err error) {
	source, err := f.permit(c, from, f.change(c, from, kindOf(st)))
	if err != nil {
		return false, err
	}
	target, err := f.permit(c, to, f.change(c, to, kindOf(st)))
	if err == nil {
		err = f.permitRead(c, from)
	}
	switch {
	case err != nil:
		return false, err
	case from.overlay != nil && !target.Lands():
		return true, nil
	case !source.Lands() || !target.Lands() || f.onHost(from) != f.onHost(to):
		return false, unix.EXDEV
	case source.Guarded || target.Guarded:
		return false, unix.EPERM
	}
	return false, nil
}

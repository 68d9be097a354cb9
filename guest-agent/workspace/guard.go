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

// policyPath returns the path under which the policy checks rel. In a linked worktree's git
// folder, worktrees/NAME/HEAD is checked as .git/HEAD, and config as .git/config.
func (f *filter) policyPath(rel string) string {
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
	change := protect.Change{Path: f.policyPath(at.path), Symlink: kind == unix.S_IFLNK, Folder: kind == unix.S_IFDIR}
	if at.packages == nil && f.worktree == "" {
		change.Fresh = c.freshDepth(f.nodes.folders(at))
	}
	return change
}

// inOverlay is the placeholder reason for a change inside something that is already held.
// The host works out the real reason.
const inOverlay = "it is part of a held change"

// decide returns the verdict on a change: it reaches the host, is held, or is refused.
func (f *filter) decide(c caller, at place, change protect.Change) protect.Verdict {
	verdict := c.policy.Write(change)
	_, top, held := at.overlay.find(at.path)
	switch {
	// A refusal applies unless the path is in a new repository that is held as a whole, which
	// has no history on the host to protect. A deny rule always applies.
	case verdict.Denies(), verdict.Refusal != nil && (!held || strings.Contains("/"+protect.Fold(f.policyPath(top)), "/.git/")):
		return verdict
	case held:
		return protect.Verdict{Hold: inOverlay}
	case f.store.isPrivate(at.path):
		return protect.Verdict{}
	}
	return verdict
}

// permit calls decide, and adds any refusal or scaffolded file to the command's report.
func (f *filter) permit(c caller, at place, change protect.Change) (protect.Verdict, error) {
	verdict := f.decide(c, at, change)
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

// permitRead checks that the command may read a file, and records the read of a secret file.
// Checking each open is enough, because the kernel never caches an open.
func (f *filter) permitRead(c caller, at place) error {
	name, content := f.policyPath(at.path), func() ([]byte, error) { return at.store.contentUpTo(at.path, maxExamined) }
	if at.overlay.isSecret(at.path) {
		return c.refuse(cmp.Or(c.policy.Read(name, unknownContent), &api.Refusal{Path: name, Read: true, Reason: "it holds a secret"}))
	}
	// A file in the overlay is the command's own writing, so the command may read it.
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

// readRefusal says why the command may not read the host's file st, under this name or any
// of its hard links. It returns nil if the command may.
func (f *filter) readRefusal(c caller, at place, st *unix.Statx_t) *api.Refusal {
	names := []string{at.path}
	if c.policy.HidesAny() {
		aliases, err := f.aliasesOf(c, at, st)
		if err != nil {
			return &api.Refusal{Path: f.policyPath(at.path), Read: true, Reason: "its other names could not be checked"}
		}
		names = append(names, aliases...)
	}
	for _, rel := range names {
		if refusal := c.policy.Read(f.policyPath(rel), func() ([]byte, error) { return f.store.contentUpTo(rel, maxExamined) }); refusal != nil {
			return refusal
		}
		if rel != at.path && c.policy.Redacts(protect.Change{Path: f.policyPath(rel)}) {
			return tokenRefusal(f.policyPath(rel))
		}
	}
	return f.linkedTokenRefusal(c, at, st)
}

// permitAliases checks the use of a file against its other hard links in the project. No
// command can link to a guarded file, but the host can. A write that would reach a guarded
// name is refused rather than held, because the name that it came through is not guarded.
func (f *filter) permitAliases(c caller, at place, st *unix.Statx_t, read, write bool) error {
	if !f.onHost(at) {
		return nil
	}
	if read {
		refusal := f.linkedTokenRefusal(c, at, st)
		if refusal == nil && st.Nlink > 1 && c.policy.HidesAny() {
			refusal = f.readRefusal(c, at, st)
		}
		if refusal != nil {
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
		name := f.policyPath(alias)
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

// mayBeLinked reports whether other may be a hard link to the file at rel, which st
// describes. A Mac's share gives each link its own inode number, so there only a different
// size or time proves that two files are distinct.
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
		name := f.policyPath(rel)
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
	return links, nil // the host's tools could not list an unreadable folder either
}

// permitLink checks a new hard link. A guarded file gets no second name, because the next
// command could change the file through it. Nor may a link cross between the host's folder
// and the sandbox's disk. These two failures are not reported to the user, because git, cp
// and the package managers fall back on a rename or a copy.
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
	case c.policy.GitFile(f.policyPath(from.path)) == protect.GitLog, c.policy.GitFile(f.policyPath(to.path)) == protect.GitLog:
		return false, unix.EPERM // a bare repository's log is not guarded, but may hold a token
	}
	return false, nil
}

//go:build linux

package workspace

import (
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/protect"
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

// change describes a change to an entry of that kind.
func (f *filter) change(c caller, at place, kind uint32) protect.Change {
	change := protect.Change{Path: f.judged(at.path), Symlink: kind == unix.S_IFLNK}
	if at.packages == nil && f.worktree == "" {
		change.Fresh = c.freshDepth(f.nodes.folders(at))
	}
	return change
}

// permit judges a change, and reports what the command's user should hear of.
func (c caller) permit(change protect.Change) (protect.Verdict, error) {
	verdict := c.policy.Write(change)
	if verdict.Refusal != nil {
		return verdict, c.refuse(verdict.Refusal)
	}
	if verdict.Scaffolded != "" {
		c.scaffolded(verdict.Scaffolded)
	}
	return verdict, nil
}

// permitRead also notes a secret file. The kernel caches no open, so every read follows one.
func (f *filter) permitRead(c caller, rel string) error {
	name, content := f.judged(rel), func() ([]byte, error) { return f.store.contentUpTo(rel, maxExamined) }
	if refusal := c.policy.Read(name, content); refusal != nil {
		return c.refuse(refusal)
	}
	if protect.IsSecret(name, content) {
		c.readSecret(name)
	}
	return nil
}

// permitAliases judges the use of a file by its other names in the project.
// No command can give a guarded file one, but the host can.
func (f *filter) permitAliases(c caller, rel string, st *unix.Statx_t, read, write bool) error {
	if st.Nlink < 2 || kindOf(st) != unix.S_IFREG || !write && !c.policy.HidesAny() {
		return nil
	}
	find, _ := c.aliases.LoadOrStore(f, sync.OnceValue(func() map[identity][]string { return f.guardedLinks(c.policy) }))
	for _, alias := range find.(func() map[identity][]string)()[identify(st)] {
		if alias == rel {
			continue
		}
		change := protect.Change{Path: f.judged(alias)}
		if write || read && c.policy.Redacts(change) {
			if verdict, err := c.permit(change); err != nil {
				return err
			} else if verdict.Plan != 0 {
				return c.refuse(protect.HarmfulPlan(change.Path))
			}
		}
		if read {
			if err := f.permitRead(c, alias); err != nil {
				return err
			}
		}
	}
	return nil
}

// guardedLinks finds the guarded files that have several names.
func (f *filter) guardedLinks(policy *protect.Policy) map[identity][]string {
	links := map[identity][]string{}
	unknown := func() ([]byte, error) { return nil, unix.ENODATA }
	// What cannot be listed holds nothing that the host's tools would find.
	_ = f.store.walk(".", func(rel string, kind uint32) bool {
		name := f.judged(rel)
		if kind != unix.S_IFREG {
			// A local clone links every object, and git checks them by their hashes.
			return policy.Reaches(name) && !strings.HasSuffix("/"+name, "/.git/objects")
		}
		if policy.Write(protect.Change{Path: name}).Guarded || policy.Read(name, unknown) != nil {
			if st, err := f.store.stat(rel); err == nil && st.Nlink > 1 {
				links[identify(&st)] = append(links[identify(&st)], rel)
			}
		}
		return false
	})
	return links
}

// permitMove judges the move of the entry st and of all below it, each where it
// is and where it would be.
func (f *filter) permitMove(c caller, from, to place, st *unix.Statx_t) error {
	source, target := f.change(c, from, kindOf(st)), f.change(c, to, kindOf(st))
	var refused error
	judge := func(rel string, kind uint32) bool {
		source.Path, target.Path = f.judged(rel), f.judged(to.path+rel[len(from.path):])
		source.Symlink, target.Symlink = kind == unix.S_IFLNK, kind == unix.S_IFLNK
		if err := f.permitOneMove(c, rel, kind, source, target); err != nil {
			refused = err
			return false
		}
		return kind == unix.S_IFDIR && (c.policy.Reaches(source.Path) || c.policy.Reaches(target.Path))
	}
	if !judge(from.path, kindOf(st)) {
		return refused
	}
	if c.freshDepth([]identity{identify(st)}) > 0 && f.worktree == "" {
		for _, change := range []*protect.Change{&source, &target} {
			if change.Fresh == 0 {
				change.Fresh = strings.Count(change.Path, "/") + 1
			}
		}
	}
	if err := f.store.walk(from.path, judge); err != nil {
		return err
	}
	return refused
}

func (f *filter) permitOneMove(c caller, rel string, kind uint32, source, target protect.Change) error {
	left := c.policy.Write(source)
	if left.Refusal != nil {
		return c.refuse(left.Refusal)
	}
	if kind == unix.S_IFREG {
		if err := f.permitRead(c, rel); err != nil {
			return err
		}
		// Under another name, a log would show its tokens.
		if c.policy.GitFile(target.Path) != protect.GitLog {
			if content, err := f.gitLogWithTokens(c, rel); content != nil || err != nil {
				return unix.EPERM
			}
		}
	}
	arrived, err := c.permit(target)
	// Only a plan's contents have been checked, and will be while it stays open.
	if err == nil && arrived.Plan != 0 && arrived.Plan != left.Plan {
		return c.refuse(protect.HarmfulPlan(target.Path))
	}
	return err
}

// permitLink lets no guarded file have a second name, since the next command
// could use that one. Where the names themselves are allowed this is not
// reported: git and cp fall back on a rename or a copy.
func (f *filter) permitLink(c caller, from, to place, st *unix.Statx_t) error {
	guarded := false
	for _, at := range []place{from, to} {
		verdict, err := c.permit(f.change(c, at, kindOf(st)))
		if err != nil {
			return err
		}
		guarded = guarded || verdict.Guarded
	}
	if guarded {
		return unix.EPERM
	}
	return f.permitRead(c, from.path)
}

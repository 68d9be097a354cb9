//go:build linux

package workspace

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/protect"
)

// A move is a rename that has been checked against the policy, for its entry and everything
// below it. If any part is held, the move is carried out entry by entry, by copying.
type move struct {
	filter   *filter
	caller   caller
	from, to place
	// freshFrom and freshTo are each side's [protect.Change.Fresh].
	freshFrom, freshTo int
	// target is what the move replaces, if it replaces anything.
	source, target               unix.Statx_t
	replaces                     bool
	sourceVerdict, targetVerdict protect.Verdict
	// held says that some part of the move is held.
	held bool
	// entries are the parts that undo must know of.
	entries []movedEntry
	// repository is a git folder that would go along, if any.
	repository string
}

type movedEntry struct{ from, to place }

func (f *filter) planMove(c caller, from, to place, freshFrom, freshTo int) (_ *move, err error) {
	m := &move{filter: f, caller: c, from: from, to: to, freshFrom: freshFrom, freshTo: freshTo}
	if m.source, err = from.store.stat(from.path); err != nil {
		return nil, err
	}
	m.target, err = to.store.stat(to.path)
	if m.replaces = err == nil; m.replaces {
		if _, err := f.permit(c, to, m.change(to, kindOf(&m.target), freshTo)); err != nil {
			return nil, err
		}
	}
	if m.sourceVerdict, m.targetVerdict, err = m.decide(from, to, kindOf(&m.source)); err != nil {
		return nil, err
	}
	if kindOf(&m.source) != unix.S_IFDIR {
		return m, nil
	}
	m.held = m.held || c.overlays[f].hasBelow(from.path) || c.overlays[f].hasBelow(to.path)
	if m.isFresh() && m.freshFrom == 0 {
		m.freshFrom = strings.Count(from.path, "/") + 1
	}
	if m.isFresh() && m.freshTo == 0 {
		m.freshTo = strings.Count(to.path, "/") + 1
	}
	if err := m.decideBelow(from, to); err != nil {
		return nil, err
	}
	// The repository's history would move now and its held settings only later, which would break it.
	if m.held && m.repository != "" {
		return nil, c.refuse(&api.Refusal{
			Path: m.repository, Reason: "a repository cannot be moved in parts", Remedy: api.Refusal_REMEDY_ALLOW_WRITE, AllowWrite: m.repository,
		})
	}
	return m, nil
}

// isFresh reports whether the command made the folder that moves.
func (m *move) isFresh() bool {
	return m.filter.worktree == "" && m.caller.freshDepth([]identity{identify(&m.source)}) > 0
}

func (m *move) change(at place, kind uint32, fresh int) protect.Change {
	return protect.Change{Path: m.filter.policyPath(at.path), Symlink: kind == unix.S_IFLNK, Folder: kind == unix.S_IFDIR, Fresh: fresh}
}

// decide decides the move of one entry, where it is and where it would be.
func (m *move) decide(from, to place, kind uint32) (left, arrived protect.Verdict, err error) {
	f, c := m.filter, m.caller
	if left, err = f.permit(c, from, m.change(from, kind, m.freshFrom)); err != nil {
		return left, arrived, err
	}
	if kind == unix.S_IFREG {
		if err := f.permitRead(c, from); err != nil {
			return left, arrived, err
		}
	}
	if arrived, err = f.permit(c, to, m.change(to, kind, m.freshTo)); err != nil {
		return left, arrived, err
	}
	// A file may become one of git's plans only if it was that kind of plan already, since
	// only then are its writes checked.
	if arrived.Plan != 0 && arrived.Plan != left.Plan {
		return left, arrived, c.refuse(protect.HarmfulPlan(f.policyPath(to.path)))
	}
	// Under another name, a log would show its tokens.
	if kind == unix.S_IFREG && from.overlay == nil && (!arrived.Lands() || !c.policy.MayMoveGitLog(f.policyPath(from.path), f.policyPath(to.path))) {
		if content, err := f.gitLogWithTokens(c, from.path); content != nil || err != nil {
			return left, arrived, unix.EPERM
		}
	}
	m.held = m.held || !left.Lands() || !arrived.Lands()
	if kind == unix.S_IFDIR && left.Guarded && protect.Fold(from.base) == ".git" {
		m.repository = from.path
	}
	covered := func(rel string) bool { return f.undoable(c, place{path: rel}) }
	if covered(from.path) || covered(to.path) || from.path != m.from.path && covered(path.Dir(from.path)) && covered(path.Dir(to.path)) {
		m.entries = append(m.entries, movedEntry{from, to})
	}
	return left, arrived, nil
}

func (m *move) decideBelow(from, to place) error {
	if policy := m.caller.policy; !policy.Reaches(m.filter.policyPath(from.path)) && !policy.Reaches(m.filter.policyPath(to.path)) {
		return nil
	}
	entries, err := from.store.list(from.path)
	for _, entry := range entries {
		if err != nil || entry.Name == "." || entry.Name == ".." {
			continue
		}
		source, target := from.child(entry.Name), to.child(entry.Name)
		if _, _, err = m.decide(source, target, entry.Mode); err == nil && entry.Mode == unix.S_IFDIR {
			err = m.decideBelow(source, target)
		}
	}
	return err
}

func (m *move) perform(flags uint) error {
	f, folder := m.filter, kindOf(&m.source) == unix.S_IFDIR
	if m.replaces && folder != (kindOf(&m.target) == unix.S_IFDIR) && flags&unix.RENAME_EXCHANGE == 0 {
		return unix.ESTALE // the kernel would have refused, had it known
	}
	if m.replaces && kindOf(&m.target) == unix.S_IFREG && m.to.overlay == nil && m.targetVerdict.Lands() {
		if err := f.restoreGitLog(m.caller, m.from, m.to); err != nil {
			return err
		}
	}
	switch {
	case !m.held:
		return m.renameOnHost(flags)
	case folder && m.replaces && !m.to.store.isEmpty(m.to.path):
		return unix.ENOTEMPTY
	case m.from.overlay != nil && !m.targetVerdict.Lands() && (!folder || !f.store.isFolder(m.to.path)):
		return m.renameInOverlay()
	case folder:
		return m.moveFolder()
	}
	return m.moveFile()
}

func (m *move) renameInOverlay() error {
	f, c := m.filter, m.caller
	if _, err := f.hold(c, m.from, wholeFile); err != nil {
		return err
	}
	if m.to.overlay != nil {
		if _, err := f.hold(c, m.to, noEntry); err != nil {
			return err
		}
		defer c.journal.heldChanged()
		err := m.from.store.rename(m.from.path, m.to.path, 0)
		if err == nil {
			m.from.overlay.replaced(m.to.path)
		}
		return err
	}
	return f.holdNew(c, m.to, func(dir int, base string) error {
		return m.from.store.inParent(m.from.path, func(oldDir int, oldBase string) error { return unix.Renameat(oldDir, oldBase, dir, base) })
	})
}

// moveFile moves anything but a folder between the host's folder and the overlay, by copying
// it and removing the source.
func (m *move) moveFile() (err error) {
	f, c := m.filter, m.caller
	if m.from, err = f.copyFiltered(c, m.from); err != nil {
		return err
	}
	pinned, st, err := m.from.store.pinByName(m.from.path)
	if err != nil {
		return err
	}
	defer closeFD(pinned)
	if err := f.permitAliases(c, m.from, &st, true, false); err != nil {
		return err
	}
	copyTo := func(dir int, base string) error { return f.store.duplicate(pinned, &st, nil, dir, base) }
	switch {
	case m.targetVerdict.Lands():
		err = f.store.inParent(m.to.path, func(dir int, base string) error {
			return f.record(c, m.to, uncachedStat(dir, base), func() error { return copyTo(dir, base) })
		})
	case m.to.overlay == nil:
		err = f.holdNew(c, m.to, copyTo)
	default:
		if _, err = f.hold(c, m.to, noEntry); err == nil {
			if err = m.to.store.inParent(m.to.path, copyTo); err == nil {
				m.to.overlay.replaced(m.to.path)
			}
		}
	}
	if err != nil {
		return err
	}
	m.redirectWriters(&st)
	_, err = f.removeEntry(c, m.from, false, m.sourceVerdict)
	return err
}

// redirectWriters points the command's open descriptors of the source at its copy, or their next writes would be lost.
func (m *move) redirectWriters(source *unix.Statx_t) {
	to := m.to.store.resolve(m.to)
	for _, h := range m.filter.nodes.writersOf(m.caller.Command, identify(source)) {
		fd, err := to.store.open(to.path, unix.O_RDWR, 0)
		if st, err := stat(fd, ""); err == nil && to.overlay == nil {
			m.filter.nodes.movedToHost(h.node, &st)
		}
		h.mu.Lock()
		if h.fd >= 0 {
			closeFD(h.fd)
			h.fd, fd, h.onHost = fd, -1, m.filter.onHost(to) // after an error its writes fail
		}
		h.mu.Unlock()
		if err == nil {
			closeFD(fd)
		}
	}
}

// moveFolder makes the target, moves each entry by its own verdict, and removes the source.
func (m *move) moveFolder() (err error) {
	f, c := m.filter, m.caller
	if f.nodes.othersWriteBelow(c.Command, m.from.path) {
		return unix.EBUSY // their files would stay, while the kernel gave them the new path
	}
	if !m.replaces && !f.undelete(m.to) {
		if err := m.makeTarget(); err != nil {
			return err
		}
	}
	m.to = m.to.store.resolve(m.to)
	entries, err := m.from.store.list(m.from.path)
	for _, entry := range entries {
		if err != nil || entry.Name == "." || entry.Name == ".." {
			continue
		}
		var part *move
		if part, err = f.planMove(c, m.from.child(entry.Name), m.to.child(entry.Name), m.freshFrom, m.freshTo); err == nil {
			err = part.perform(0)
		}
	}
	if err == nil {
		_, err = f.setFolderMode(c, m.to, uint32(m.source.Mode))
	}
	if err == nil {
		_, err = f.removeEntry(c, m.from, true, m.sourceVerdict)
	}
	return err
}

func (m *move) makeTarget() error {
	f, c := m.filter, m.caller
	to, err := f.prepareEntry(c, m.to, m.targetVerdict)
	if err != nil {
		return err
	}
	return to.store.inParent(to.path, func(dir int, base string) error {
		if err := f.store.mkdir(dir, base, uint32(m.source.Mode)|unix.S_IRWXU); err != nil {
			return err
		}
		st, err := stat(dir, base)
		if f.recordState(c, to, &st, err, true); err == nil && m.isFresh() && to.overlay == nil {
			c.created(identify(&st))
		}
		return err
	})
}

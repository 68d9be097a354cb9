//go:build linux

package workspace

import (
	"crypto/rand"
	"path"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

func (f *filter) Rename(_ <-chan struct{}, in *fuse.RenameIn, oldBase, newBase string) fuse.Status {
	// The remaining flag, RENAME_WHITEOUT, makes a device.
	if in.Flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return fuse.EINVAL
	}
	c, err := f.commands.caller(in.Pid)
	if err != nil {
		return fuse.ToStatus(err)
	}
	if err = f.releaseAt(&in.InHeader, in.Newdir, newBase, in.Flags&unix.RENAME_EXCHANGE == 0); err == nil {
		err = f.releaseAt(&in.InHeader, in.NodeId, oldBase, false)
	}
	if err != nil {
		return fuse.ToStatus(err)
	}
	f.renaming.Lock()
	defer f.renaming.Unlock()
	from, err := f.below(c, in.NodeId, oldBase, toAlter)
	if err != nil {
		return fuse.ToStatus(err)
	}
	to, err := f.below(c, in.Newdir, newBase, toAlter)
	if err != nil {
		return fuse.ToStatus(err)
	}
	if from.path == to.path && oldBase != newBase {
		to.path, to.overlay = join(path.Dir(to.path), newBase), nil // only the spelling changes
	}
	if from.overlay == nil && f.store.socketAt(from.path) != nil {
		return fuse.ToStatus(f.renameSocket(c, from, to, in.Flags))
	}
	// As between two disks, the caller may copy instead.
	if f.store.onDisk(from.path) != f.store.onDisk(to.path) || f.store.containsPrivate(from.path, in.Flags&unix.RENAME_EXCHANGE != 0) || f.store.leadsToPrivate(to.path) {
		return fuse.EXDEV
	}
	return fuse.ToStatus(f.rename(c, from, to, uint(in.Flags)))
}

// rename moves an entry, and keeps the table of nodes in step with the kernel.
func (f *filter) rename(c caller, from, to place, flags uint) error {
	m, err := f.planMove(c, from, to, f.change(c, from, 0).Fresh, f.change(c, to, 0).Fresh)
	if err != nil {
		return err
	}
	exchange, kind := flags&unix.RENAME_EXCHANGE != 0, kindOf(&m.source)
	switch {
	case exchange && !m.replaces:
		return unix.ENOENT
	case flags&unix.RENAME_NOREPLACE != 0 && m.replaces:
		return unix.EEXIST
	case exchange:
		back, err := f.planMove(c, to, from, m.freshTo, m.freshFrom)
		if err != nil {
			return err
		}
		if m.held || back.held {
			return unix.EINVAL // as on a file system that has no exchange
		}
		m.entries = append(m.entries, back.entries...)
	}
	if m.held || len(m.entries) > 0 {
		// Keep writes out while files change paths, or a write could be recorded under the old path.
		f.ownChanges.writing.Lock()
		defer f.ownChanges.writing.Unlock()
	}
	replacedFile := -1
	if m.replaces && !exchange && !m.held {
		replacedFile, _ = f.store.open(to.path, unix.O_PATH, 0) // without it, an open that is under way starts again
	}
	if err := m.perform(flags); err != nil {
		closeFD(replacedFile)
		return err
	}
	if replacedFile >= 0 {
		f.nodes.keepReplaced(to, replacedFile)
	}
	to = to.store.resolve(to)
	if !exchange {
		f.nodes.removed(to, kind)
	}
	switch {
	case kind == unix.S_IFDIR || from.overlay != nil || to.overlay == nil && m.sourceVerdict.Lands():
		f.nodes.moved(from, to, kind, exchange)
	case m.sourceVerdict.Lands():
		f.nodes.removed(from, kind) // the overlay's copy gets a node of its own, whose pages nobody else has
	}
	return nil
}

// renameOnHost performs a move of which nothing is held.
func (m *move) renameOnHost(flags uint) error {
	f, c := m.filter, m.caller
	// On a Mac, a rename that changes only the letter case finds its own file at the target.
	respells := m.replaces && m.from.path != m.to.path && f.store.sameOnHost(m.from.path, m.to.path)
	saved := map[string]bool{}
	var unsaved []string
	save := func(at place) {
		if name := f.hostPath(at.path); f.undoable(c, at) && !saved[at.path] {
			if saved[at.path] = true; !c.journal.knows(name, fileStateOf(f.store.stat(at.path))) {
				unsaved = append(unsaved, name)
			}
		}
	}
	for _, entry := range m.entries {
		save(entry.from)
	}
	if m.replaces && !respells {
		save(m.to)
	}
	if err := c.journal.save(unsaved...); err != nil {
		return err
	}
	source := m.from.path
	if respells && f.store.caches {
		// The kernel sees both names as one file and would skip the rename, so go through a
		// temporary name.
		source += "." + rand.Text()[:6]
		if err := f.store.rename(m.from.path, source, 0); err != nil {
			return err
		}
		flags = 0
	}
	if err := f.store.rename(source, m.to.path, flags); err != nil {
		return err
	}
	f.store.moveSockets(m.from.path, m.to.path)
	for _, entry := range m.entries {
		if f.undoable(c, entry.from) && flags&unix.RENAME_EXCHANGE == 0 && respells {
			c.journal.wrote(f.hostPath(entry.from.path), fileState{}, false)
		} else if f.undoable(c, entry.from) {
			c.journal.wrote(f.hostPath(entry.from.path), fileStateOf(f.store.stat(entry.from.path)), false)
		}
		// A new object of git's is not reported, so that it is saved if the command deletes it:
		// a ref or the user's own commit may need it by then.
		if f.gitPart(entry.to) == protect.GitObject && !saved[entry.to.path] {
			continue
		}
		if f.undoable(c, entry.to) {
			c.journal.wrote(f.hostPath(entry.to.path), fileStateOf(f.store.stat(entry.to.path)), !saved[entry.to.path])
		} else if !f.undoable(c, entry.from) {
			c.journal.moved(f.hostPath(entry.from.path), f.hostPath(entry.to.path))
		}
	}
	for _, at := range []place{m.from, m.to} {
		if !at.watched() {
			continue
		}
		if st, err := f.store.stat(at.path); err == nil {
			f.ownChanges.movedTo(at, &st)
		} else {
			f.ownChanges.left(at, nil)
		}
	}
	return nil
}

func (s *store) rename(from, to string, flags uint) error {
	return s.inParent(from, func(oldDir int, oldBase string) error {
		return s.inParent(to, func(newDir int, newBase string) error {
			return retry(func() error { return unix.Renameat2(oldDir, oldBase, newDir, newBase, flags) })
		})
	})
}

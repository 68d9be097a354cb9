//go:build linux

package workspace

import (
	"errors"
	"path"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// What a request needs of a folder's mode.
const (
	toSearch = unix.S_IXUSR
	toAlter  = unix.S_IXUSR | unix.S_IWUSR
)

// below finds the place that a request names. The caller holds f.renaming.
func (f *filter) below(c caller, id uint64, base string, needs uint32) (place, error) {
	at, mode, err := f.nodes.below(id, base)
	if at = f.view(c).resolve(at); err != nil || mode&needs == needs {
		return at, err
	}
	st, err := at.store.stat(path.Dir(at.path)) // the host may have changed the mode
	if err == nil && uint32(st.Mode)&needs != needs {
		err = unix.EACCES
	}
	return at, err
}

// enter fills in the reply that gives the kernel the file st, and returns the file's node.
func (f *filter) enter(at place, st *unix.Statx_t, out *fuse.EntryOut) *node {
	*out = fuse.EntryOut{Attr: f.attr(st)}
	n := f.nodes.remember(at, st, &out.Attr)
	out.NodeId = n.id
	out.SetEntryTimeout(f.nodes.entryTimeout(at, n.kind))
	out.SetAttrTimeout(f.nodes.attrTimeout(at))
	if f.store.folders.awaited(at.base) != nil {
		out.SetEntryTimeout(0) // so that each command's next lookup waits for the mount
	}
	return n
}

func (f *filter) Lookup(_ <-chan struct{}, in *fuse.InHeader, base string, out *fuse.EntryOut) fuse.Status {
	c, _ := f.commands.caller(in.Pid) // anybody may look
	if c.Command != nil {
		f.awaitMount(base)
	}
	f.renaming.RLock()
	defer f.renaming.RUnlock()
	at, err := f.below(c, in.NodeId, base, toSearch)
	if err != nil {
		return fuse.ToStatus(err)
	}
	if at.packages == nil {
		at, _ = f.copyFiltered(c, at) // an open tries again, and fails
	}
	st, err := at.store.lookUp(at.path, at.syncFlags())
	if err == nil {
		f.enter(at, &st, out)
		out.SetAttrTimeout(max(out.AttrTimeout(), lookupLifetime))
	}
	if errors.Is(err, unix.ENOENT) && at.packages != nil {
		*out = fuse.EntryOut{} // node ID 0 lets the kernel cache that the name is missing
		out.SetEntryTimeout(f.nodes.entryTimeout(at, 0))
		return fuse.OK
	}
	return fuse.ToStatus(err)
}

func (f *filter) Forget(id, lookups uint64) { f.nodes.forget(id, lookups) }

// alter runs act on the entry base of the folder that a request names.
func (f *filter) alter(in *fuse.InHeader, base string, act func(caller, place) error) fuse.Status {
	c, err := f.commands.caller(in.Pid)
	if err != nil {
		return fuse.ToStatus(err)
	}
	f.renaming.RLock()
	defer f.renaming.RUnlock()
	at, err := f.below(c, in.NodeId, base, toAlter)
	if err == nil {
		err = act(c, at)
	}
	return fuse.ToStatus(err)
}

// prepareEntry returns where to create a new entry: on the host, or in the overlay if the change is held.
func (f *filter) prepareEntry(c caller, at place, verdict protect.Verdict) (place, error) {
	if verdict.Lands() {
		return at, nil
	}
	if _, err := at.store.stat(at.path); err == nil {
		return at, unix.EEXIST
	}
	return f.hold(c, at, noEntry)
}

// makeEntry gives the kernel the entry that create makes.
func (f *filter) makeEntry(c caller, at place, out *fuse.EntryOut, create func(dir int, base string) error) (st unix.Statx_t, err error) {
	err = at.store.inParent(at.path, func(dir int, base string) error {
		if err := create(dir, base); err != nil {
			return err
		}
		st, err = stat(dir, base)
		return err
	})
	if err == nil {
		f.nodes.removed(at, kindOf(&st)) // an older node here belongs to a file that the host has removed
		f.enter(at, &st, out)
		f.created(c, at, &st)
	}
	return st, err
}

func (f *filter) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, base string, out *fuse.EntryOut) fuse.Status {
	return f.alter(&in.InHeader, base, func(c caller, at place) error {
		change := f.change(c, at, unix.S_IFDIR)
		change.NewFolder = true
		verdict, err := f.permit(c, at, change)
		if err != nil {
			return err
		}
		if f.undelete(at) {
			at = at.store.resolve(at)
			st, err := f.setFolderMode(c, at, in.Mode)
			if err == nil {
				f.enter(at, &st, out)
			}
			return err
		}
		if at, err = f.prepareEntry(c, at, verdict); err != nil {
			return err
		}
		st, err := f.makeEntry(c, at, out, func(dir int, base string) error { return f.store.mkdir(dir, base, in.Mode) })
		if err == nil && at.packages == nil && at.overlay == nil {
			c.created(identify(&st))
			f.madeFolder(c, at, out)
		}
		return err
	})
}

// setFolderMode sets the mode of an existing folder that is reused for a mkdir or a move,
// and returns its new attributes.
func (f *filter) setFolderMode(c caller, at place, mode uint32) (st unix.Statx_t, err error) {
	defer c.journal.heldChanged()
	if st, err = at.store.stat(at.path); err != nil || uint32(st.Mode)&0o7777 == mode&0o7777 {
		return st, err
	}
	if at.overlay == nil && !f.decide(c, at, protect.Change{Path: f.policyPath(at.path), Folder: true}).Lands() {
		err = f.holdMode(c, at.path, mode)
	} else {
		err = at.store.inParent(at.path, func(dir int, base string) error {
			return f.record(c, at, uncachedStat(dir, base), func() error { return f.store.chmod(dir, base, unix.S_IFDIR, mode) })
		})
	}
	if err != nil {
		return st, err
	}
	return at.store.stat(at.path)
}

// makeFile makes anything but a folder.
func (f *filter) makeFile(in *fuse.InHeader, base string, kind uint32, out *fuse.EntryOut, create func(dir int, base string) error) fuse.Status {
	return f.alter(in, base, func(c caller, at place) error {
		verdict, err := f.permit(c, at, f.change(c, at, kind))
		if err == nil {
			at, err = f.prepareEntry(c, at, verdict)
		}
		undo := func() {}
		if err == nil && kind == unix.S_IFSOCK {
			undo, err = f.placeSocket(at)
		}
		if err != nil {
			return err
		}
		if _, err = f.makeEntry(c, at, out, create); err != nil {
			undo()
		}
		return err
	})
}

func (f *filter) Mknod(_ <-chan struct{}, in *fuse.MknodIn, base string, out *fuse.EntryOut) fuse.Status {
	kind := in.Mode & unix.S_IFMT
	if kind != unix.S_IFREG && kind != unix.S_IFIFO && kind != unix.S_IFSOCK {
		return fuse.EPERM
	}
	return f.makeFile(&in.InHeader, base, kind, out, func(dir int, base string) error {
		return f.store.mknod(dir, base, kind, in.Mode)
	})
}

func (f *filter) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, base string, out *fuse.EntryOut) fuse.Status {
	return f.makeFile(in, base, unix.S_IFLNK, out, func(dir int, base string) error { return symlink(target, dir, base) })
}

func (f *filter) Link(_ <-chan struct{}, in *fuse.LinkIn, base string, out *fuse.EntryOut) fuse.Status {
	return f.alter(&in.InHeader, base, func(c caller, at place) error {
		source, err := f.fileFor(c, in.Oldnodeid)
		if err != nil {
			return err
		}
		if source.gone {
			return unix.ENOENT
		}
		if !f.sees(c, source) {
			return unix.ESTALE
		}
		fd, st, err := f.pin(source, toChange)
		if err != nil {
			return err
		}
		defer closeFD(fd)
		held, err := f.permitLink(c, source.place, at, &st)
		if held && err == nil {
			// The source may be a copy that the command has only read so far.
			if _, err = f.hold(c, source.place, wholeFile); err == nil {
				at, err = f.prepareEntry(c, at, protect.Verdict{Hold: inOverlay})
			}
		}
		if err != nil {
			return err
		}
		// Save the source for undo now, because a later change may reach it through the new link.
		err = f.record(c, source.place, uncachedStat(fd, ""), func() error { return nil })
		if err == nil {
			st, err = f.makeEntry(c, at, out, func(dir int, base string) error {
				return retry(func() error { return unix.Linkat(f.store.proc, procLink(fd), dir, base, unix.AT_SYMLINK_FOLLOW) })
			})
		}
		if err == nil {
			f.recordState(c, source.place, &st, nil, false)
			f.dropAttr(source.node)
		}
		return err
	})
}

func (f *filter) Unlink(_ <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	return f.remove(in, base, false)
}

func (f *filter) Rmdir(_ <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	if err := f.releaseAt(in, in.NodeId, base, true); err != nil {
		return fuse.ToStatus(err)
	}
	return f.remove(in, base, true)
}

func (f *filter) remove(in *fuse.InHeader, base string, folder bool) fuse.Status {
	return f.alter(in, base, func(c caller, at place) error {
		if f.store.containsPrivate(at.path, true) {
			return unix.ENOTEMPTY
		}
		st, err := at.store.stat(at.path)
		if err != nil {
			return err
		}
		if folder != (kindOf(&st) == unix.S_IFDIR) {
			return unix.ESTALE
		}
		change := f.change(c, at, kindOf(&st))
		// Git tries to remove every parent of a file that it has deleted. A parent that is not
		// empty would stay anyway, so no refusal is reported.
		if folder && f.decide(c, at, change).Refusal != nil && !at.store.isEmpty(at.path) {
			return unix.ENOTEMPTY
		}
		verdict, err := f.permit(c, at, change)
		if err != nil {
			return err
		}
		kept, err := f.removeEntry(c, at, folder, verdict)
		// The kernel never reuses the node of a removed folder, so a folder that the host keeps
		// needs a new one.
		if err == nil && (!kept || folder) {
			f.nodes.removed(at, kindOf(&st))
		}
		return err
	})
}

// removeEntry removes an entry. kept says that the deletion is held: the host still has the
// entry, and only this command no longer sees it.
func (f *filter) removeEntry(c caller, at place, folder bool, verdict protect.Verdict) (kept bool, err error) {
	flags := 0
	if folder {
		flags = unix.AT_REMOVEDIR
	}
	// The host's folder may still have files whose deletion is held.
	if folder && at.overlay == nil && (!verdict.Lands() || c.overlays[f].hasBelow(at.path)) {
		if !at.store.isEmpty(at.path) {
			return false, unix.ENOTEMPTY
		}
		if !f.store.isEmpty(at.path) {
			verdict.Hold = inOverlay
		}
	}
	if !verdict.Lands() {
		kept = at.overlay == nil
		if at, err = f.hold(c, at, noEntry); err != nil || kept {
			c.journal.heldChanged()
			return kept, err
		}
	}
	err = at.store.inParent(at.path, func(dir int, base string) error {
		return f.record(c, at, uncachedStat(dir, base), func() error {
			return retry(func() error { return unix.Unlinkat(dir, base, flags) })
		})
	})
	if err == nil && at.overlay != nil {
		at.overlay.replaced(at.path)
	} else if socket := f.store.socketAt(at.path); err == nil && socket != nil {
		f.store.folders.set(socket.path, nil)
	}
	return false, err
}

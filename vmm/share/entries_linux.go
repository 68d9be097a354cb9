package share

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// enter gives the guest the file st, found as base in dir.
func (fs *fileSystem) enter(dir *pin, base string, st *unix.Statx_t, out *fuse.EntryOut) error {
	id, err := fs.remember(name{dir.node, base}, st)
	if err != nil {
		return err
	}
	*out = fuse.EntryOut{NodeId: id, Attr: fs.attr(st)}
	out.SetEntryTimeout(nameLifetime(st))
	out.SetAttrTimeout(max(nameLifetime(st), lookupLifetime))
	return nil
}

func (fs *fileSystem) lookup(dir *pin, base string, out *fuse.EntryOut) error {
	st, err := stat(dir.fd, base)
	if err != nil {
		return err
	}
	return fs.enter(dir, base, &st, out)
}

func (fs *fileSystem) Lookup(_ <-chan struct{}, in *fuse.InHeader, base string, out *fuse.EntryOut) fuse.Status {
	return fs.inParent(in.NodeId, base, func(dir *pin) error { return fs.lookup(dir, base, out) })
}

func (fs *fileSystem) Forget(id, lookups uint64) { fs.forget(id, lookups) }

// chownToOwner gives a new entry, or fd itself if base is empty, to the project's owner. It
// ignores the error from a file system that has no owners.
func (fs *fileSystem) chownToOwner(fd int, base string) {
	if fs.needsChown {
		_ = unix.Fchownat(fd, base, int(fs.rootStat.Uid), int(fs.rootStat.Gid), unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW)
	}
}

// makeEntry gives the guest the entry that create makes.
func (fs *fileSystem) makeEntry(parent uint64, base string, out *fuse.EntryOut, create func(dir int) error) fuse.Status {
	return fs.inParent(parent, base, func(dir *pin) error {
		if err := create(dir.fd); err != nil {
			return err
		}
		fs.chownToOwner(dir.fd, base)
		return fs.lookup(dir, base, out)
	})
}

func (fs *fileSystem) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, base string, out *fuse.EntryOut) fuse.Status {
	return fs.makeEntry(in.NodeId, base, out, func(dir int) error {
		return unix.Mkdirat(dir, base, permissions(unix.S_IFDIR, in.Mode))
	})
}

func (fs *fileSystem) Mknod(_ <-chan struct{}, in *fuse.MknodIn, base string, out *fuse.EntryOut) fuse.Status {
	kind := uint16(in.Mode & unix.S_IFMT)
	if kind != unix.S_IFREG && kind != unix.S_IFIFO && kind != unix.S_IFSOCK {
		return fuse.EPERM
	}
	return fs.makeEntry(in.NodeId, base, out, func(dir int) error {
		return unix.Mknodat(dir, base, uint32(kind)|permissions(kind, in.Mode), 0)
	})
}

func (fs *fileSystem) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, base string, out *fuse.EntryOut) fuse.Status {
	return fs.makeEntry(in.NodeId, base, out, func(dir int) error { return unix.Symlinkat(target, dir, base) })
}

func (fs *fileSystem) Link(_ <-chan struct{}, in *fuse.LinkIn, base string, out *fuse.EntryOut) fuse.Status {
	file, err := fs.pin(in.Oldnodeid, toUse)
	if err != nil {
		return fuse.ToStatus(err)
	}
	defer file.close()
	if file.kind() == unix.S_IFCHR || file.kind() == unix.S_IFBLK {
		return fuse.EPERM
	}
	return fs.inParent(in.NodeId, base, func(dir *pin) error {
		if err := unix.Linkat(fs.descriptors, file.link(), dir.fd, base, unix.AT_SYMLINK_FOLLOW); err != nil {
			return err
		}
		return fs.lookup(dir, base, out)
	})
}

func (fs *fileSystem) Unlink(_ <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	return fs.remove(in.NodeId, base, 0)
}

func (fs *fileSystem) Rmdir(_ <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	return fs.remove(in.NodeId, base, unix.AT_REMOVEDIR)
}

func (fs *fileSystem) remove(parent uint64, base string, flags int) fuse.Status {
	fs.renaming.Lock()
	defer fs.renaming.Unlock()
	dir, err := fs.pinParent(parent, base)
	if err != nil {
		return fuse.ToStatus(err)
	}
	defer dir.close()
	var file pin
	if err := file.hold(dir.entry(base)); err != nil {
		return fuse.ToStatus(err)
	}
	defer file.close()
	if err := unix.Unlinkat(dir.fd, base, flags); err != nil {
		return fuse.ToStatus(err)
	}
	fs.unlinked(&file, name{dir.node, base})
	return fuse.OK
}

func (fs *fileSystem) Rename(_ <-chan struct{}, in *fuse.RenameIn, oldBase, newBase string) fuse.Status {
	// The remaining flag, RENAME_WHITEOUT, makes a device.
	if in.Flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return fuse.EINVAL
	}
	fs.renaming.Lock()
	defer fs.renaming.Unlock()
	oldDir, err := fs.pinParent(in.NodeId, oldBase)
	if err != nil {
		return fuse.ToStatus(err)
	}
	defer oldDir.close()
	newDir, err := fs.pinParent(in.Newdir, newBase)
	if err != nil {
		return fuse.ToStatus(err)
	}
	defer newDir.close()

	source, err := stat(oldDir.fd, oldBase)
	if err != nil {
		return fuse.ToStatus(err)
	}
	var target pin
	noTarget := target.hold(newDir.entry(newBase))
	if noTarget == nil {
		defer target.close()
	}
	if err := unix.Renameat2(oldDir.fd, oldBase, newDir.fd, newBase, uint(in.Flags)); err != nil {
		return fuse.ToStatus(err)
	}
	from, to := name{oldDir.node, oldBase}, name{newDir.node, newBase}
	switch {
	case noTarget != nil:
	case identify(&source) == identify(&target.stat):
		return fuse.OK // both names remain
	case in.Flags&unix.RENAME_EXCHANGE != 0:
		fs.moved(&target.stat, to, from)
	default:
		fs.unlinked(&target, to)
	}
	fs.moved(&source, from, to)
	return fuse.OK
}

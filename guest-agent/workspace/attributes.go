//go:build linux

package workspace

import (
	"math/bits"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

// permissions returns the bits of mode that a command may give a file of that
// kind. On the host, a setuid file would lend anyone the user's rights.
func permissions(kind, mode uint32) uint32 {
	if kind == unix.S_IFDIR {
		return mode & 0o7777
	}
	return mode & 0o7777 &^ (unix.S_ISUID | unix.S_ISGID)
}

// inode keeps apart the inode numbers of different disks, since commands see one.
func (f *filter) inode(device, inode uint64) uint64 {
	return inode ^ bits.Reverse64(device^f.nodes.device)
}

// attr shows every file as the guest user's.
func (f *filter) attr(at place, st *unix.Statx_t) fuse.Attr {
	attr := fuse.Attr{
		Ino:  f.inode(identify(st).device, st.Ino),
		Mode: uint32(st.Mode), Nlink: st.Nlink,
		Size: st.Size, Blocks: st.Blocks, Blksize: st.Blksize,
		Atime: uint64(st.Atime.Sec), Atimensec: st.Atime.Nsec,
		Mtime: uint64(st.Mtime.Sec), Mtimensec: st.Mtime.Nsec,
		Ctime: uint64(st.Ctime.Sec), Ctimensec: st.Ctime.Nsec,
		Owner: fuse.Owner{Uid: guest.UID, Gid: guest.GID},
	}
	if content, ok := f.rewritten[at.path]; ok {
		attr.Size = uint64(len(content))
	}
	return attr
}

func (f *filter) describe(file *file, st *unix.Statx_t, covered cover, out *fuse.AttrOut) {
	out.Attr = f.attr(file.place, st)
	out.SetTimeout(f.nodes.trustAttr(file.place, file.node, st, covered))
	f.nodes.told(file.node, &out.Attr)
}

// An intent is what a request means to do with a file.
type intent bool

const (
	toExamine intent = false
	toChange  intent = true
)

// pin returns a descriptor that holds a file, found by its name or else among
// the open files. One that lives on under another name may be protected there,
// so an open file gives no more access than it was opened with.
func (f *filter) pin(file *file, purpose intent) (fd int, st unix.Statx_t, failure error) {
	failure = unix.ENOENT
	if !file.gone {
		if fd, failure = f.store.open(file.path, unix.O_PATH, 0); failure == nil {
			if st, failure = statWith(fd, "", file.freshness()); failure == nil {
				if f.nodes.follows(file.node, &st) {
					return fd, st, nil
				}
				failure = unix.ESTALE
			}
			closeFD(fd)
		}
	}
	for _, h := range file.handles {
		err := h.use(func(held int) (err error) {
			if st, err = stat(held, ""); err != nil {
				return err
			}
			if purpose == toChange && !h.writable && st.Nlink > 0 {
				return unix.ESTALE
			}
			fd, err = unix.FcntlInt(uintptr(held), unix.F_DUPFD_CLOEXEC, 0)
			return err
		})
		if err == nil {
			return fd, st, nil
		}
	}
	return -1, st, failure
}

// freshness takes a question past the cache that a VM keeps of its share.
func (at place) freshness() int {
	if at.packages != nil {
		return 0
	}
	return unix.AT_STATX_FORCE_SYNC
}

// onFile runs act on the file that a request names.
func (f *filter) onFile(id uint64, act func(*file) error) fuse.Status {
	f.renaming.RLock()
	defer f.renaming.RUnlock()
	file, err := f.nodes.file(id)
	if err == nil {
		err = act(file)
	}
	return fuse.ToStatus(err)
}

func (f *filter) examine(file *file) (unix.Statx_t, error) {
	fd, st, err := f.pin(file, toExamine)
	if err == nil {
		closeFD(fd)
	}
	return st, err
}

func (f *filter) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return f.onFile(in.NodeId, func(file *file) error {
		covered := f.coverFile(file)
		st, err := f.examine(file)
		if err == nil {
			f.describe(file, &st, covered, out)
		} else if file.gone {
			// The kernel holds folders and FIFOs without opening them here.
			out.Attr, err = file.attr, nil
			out.Nlink = 0
		}
		return err
	})
}

// Access answers from the mode alone, so that a program goes on to the act whose refusal is reported.
func (f *filter) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	return f.onFile(in.NodeId, func(file *file) error {
		st, err := f.examine(file)
		if needs := (in.Mask & 7) << 6; err == nil && uint32(st.Mode)&needs != needs {
			return unix.EACCES
		}
		return err
	})
}

func (f *filter) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	uid, setsUID := in.GetUID()
	gid, setsGID := in.GetGID()
	c, err := f.commands.caller(in.Pid)
	if err != nil || setsUID && uid != guest.UID || setsGID && gid != guest.GID {
		return fuse.EPERM
	}
	return f.onFile(in.NodeId, func(file *file) error {
		if _, err := c.permit(f.change(c, file.place, file.node.kind)); err != nil {
			return err
		}
		fd, st, err := f.pin(file, toChange)
		if err != nil {
			return err
		}
		defer closeFD(fd)
		if err := f.permitAliases(c, file.path, &st, false, true); err != nil {
			return err
		}
		if size, _ := in.GetSize(); size > 0 && !file.gone {
			if log, err := f.gitLogWithTokens(c, file.path); log != nil || err != nil {
				return unix.EPERM // a URL that is cut short would show its token
			}
		}
		for _, set := range []func(int, *unix.Statx_t, *fuse.SetAttrIn) error{f.setSize, f.setMode, f.setTimes} {
			if err := set(fd, &st, in); err != nil {
				return err
			}
		}
		if st, err = stat(fd, ""); err != nil {
			return err
		}
		f.nodes.mu.Lock()
		file.node.identity = identify(&st) // a symlink's has its time in it
		f.nodes.mu.Unlock()
		f.describe(file, &st, uncovered, out)
		if !file.gone {
			f.echoes.did(file.place, &st)
		}
		return nil
	})
}

func (f *filter) setSize(pinned int, st *unix.Statx_t, in *fuse.SetAttrIn) error {
	size, ok := in.GetSize()
	if !ok {
		return nil
	}
	truncate := func(fd int) error { return unix.Ftruncate(fd, int64(size)) }
	// An open file stays writable whatever its mode has become.
	if id, ok := in.GetFh(); ok {
		return f.nodes.handle(id).use(truncate)
	}
	if kindOf(st) != unix.S_IFREG || st.Mode&unix.S_IWUSR == 0 {
		return unix.EACCES
	}
	fd, err := unix.Openat(f.store.proc, procLink(pinned), unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	if err := makePlain(fd, st); err != nil {
		return err
	}
	return truncate(fd)
}

// makePlain keeps a setuid program from being changed and left so.
func makePlain(fd int, st *unix.Statx_t) error {
	if st.Mode&(unix.S_ISUID|unix.S_ISGID) == 0 {
		return nil
	}
	return unix.Fchmod(fd, permissions(unix.S_IFREG, uint32(st.Mode)))
}

func (f *filter) setMode(fd int, st *unix.Statx_t, in *fuse.SetAttrIn) error {
	mode, ok := in.GetMode()
	if !ok {
		return nil
	}
	switch kindOf(st) {
	case unix.S_IFLNK:
		return unix.EOPNOTSUPP
	case unix.S_IFCHR, unix.S_IFBLK:
		return unix.EPERM
	}
	return unix.Fchmodat(f.store.proc, procLink(fd), permissions(kindOf(st), mode), 0)
}

func (f *filter) setTimes(fd int, _ *unix.Statx_t, in *fuse.SetAttrIn) error {
	if in.Valid&(fuse.FATTR_ATIME|fuse.FATTR_MTIME) == 0 {
		return nil
	}
	pick := func(given, now uint32, seconds uint64, nanoseconds uint32) unix.Timespec {
		switch {
		case in.Valid&given == 0:
			return unix.Timespec{Nsec: unix.UTIME_OMIT}
		case in.Valid&now != 0:
			return unix.Timespec{Nsec: unix.UTIME_NOW}
		}
		return unix.Timespec{Sec: int64(seconds), Nsec: int64(nanoseconds)}
	}
	return unix.UtimesNanoAt(f.store.proc, procLink(fd), []unix.Timespec{
		pick(fuse.FATTR_ATIME, fuse.FATTR_ATIME_NOW, in.Atime, in.Atimensec),
		pick(fuse.FATTR_MTIME, fuse.FATTR_MTIME_NOW, in.Mtime, in.Mtimensec),
	}, 0)
}

func (f *filter) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, status fuse.Status) {
	status = f.onFile(in.NodeId, func(file *file) error {
		fd, _, err := f.pin(file, toExamine)
		if err != nil {
			return err
		}
		defer closeFD(fd)
		text, err := readLink(fd, "")
		target = []byte(text)
		return err
	})
	return target, status
}

func (f *filter) StatFs(_ <-chan struct{}, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	return f.onFile(in.NodeId, func(file *file) error {
		var st unix.Statfs_t
		root, _ := f.store.locate(file.path)
		err := unix.Fstatfs(root, &st)
		*out = fuse.StatfsOut{
			Blocks: st.Blocks, Bfree: st.Bfree, Bavail: st.Bavail, Files: st.Files, Ffree: st.Ffree,
			Bsize: uint32(st.Bsize), Frsize: uint32(st.Frsize), NameLen: uint32(st.Namelen),
		}
		return err
	})
}

package share

import (
	"math/bits"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

// permissions returns the bits of mode that a guest may give a file of that kind.
func permissions(kind uint16, mode uint32) uint32 {
	if kind == unix.S_IFDIR {
		return mode & 0o7777
	}
	return mode & 0o7777 &^ (unix.S_ISUID | unix.S_ISGID)
}

// guestInode keeps apart the inode numbers of file systems mounted inside the
// project, since the guest sees a single device.
func (fs *fileSystem) guestInode(device, inode uint64) uint64 {
	return inode ^ bits.Reverse64(device^identify(&fs.rootStat).device)
}

// attr converts a file's attributes for the guest. It leaves out a device node's number,
// which could name one of the guest's devices.
func (fs *fileSystem) attr(st *unix.Statx_t) fuse.Attr {
	return fuse.Attr{
		Ino:  fs.guestInode(identify(st).device, st.Ino),
		Mode: uint32(st.Mode), Nlink: st.Nlink,
		Size: st.Size, Blocks: st.Blocks, Blksize: st.Blksize,
		Atime: uint64(st.Atime.Sec), Atimensec: st.Atime.Nsec,
		Mtime: uint64(st.Mtime.Sec), Mtimensec: st.Mtime.Nsec,
		Ctime: uint64(st.Ctime.Sec), Ctimensec: st.Ctime.Nsec,
		Owner: fuse.Owner{Uid: guest.UID, Gid: guest.GID},
	}
}

func (fs *fileSystem) describe(st *unix.Statx_t, out *fuse.AttrOut) {
	out.Attr = fs.attr(st)
	out.SetTimeout(nameLifetime(st))
}

func (fs *fileSystem) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return fs.onNode(in.NodeId, toExamine, func(file *pin) error {
		fs.describe(&file.stat, out)
		return nil
	})
}

func (fs *fileSystem) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if uid, ok := in.GetUID(); ok && uid != guest.UID {
		return fuse.EPERM
	}
	if gid, ok := in.GetGID(); ok && gid != guest.GID {
		return fuse.EPERM
	}
	return fs.onNode(in.NodeId, toUse, func(file *pin) error {
		for _, change := range []func(*pin, *fuse.SetAttrIn) error{fs.setSize, fs.setMode, fs.setTimes} {
			if err := change(file, in); err != nil {
				return err
			}
		}
		st, err := stat(file.fd, "")
		fs.describe(&st, out)
		return err
	})
}

func (fs *fileSystem) setSize(file *pin, in *fuse.SetAttrIn) error {
	size, ok := in.GetSize()
	if !ok {
		return nil
	}
	truncate := func(fd int) error { return unix.Ftruncate(fd, int64(size)) }
	// An open file stays writable whatever its mode has become.
	if id, ok := in.GetFh(); ok {
		return fs.onHandle(id, truncate)
	}
	fd, err := fs.reopen(file, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	return truncate(fd)
}

func (fs *fileSystem) setMode(file *pin, in *fuse.SetAttrIn) error {
	mode, ok := in.GetMode()
	if !ok {
		return nil
	}
	switch file.kind() {
	case unix.S_IFLNK:
		return unix.EOPNOTSUPP
	case unix.S_IFCHR, unix.S_IFBLK:
		return unix.EPERM
	}
	return unix.Fchmodat(fs.descriptors, file.link(), permissions(file.kind(), mode), 0)
}

func (fs *fileSystem) setTimes(file *pin, in *fuse.SetAttrIn) error {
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
	return unix.UtimesNanoAt(fs.descriptors, file.link(), []unix.Timespec{
		pick(fuse.FATTR_ATIME, fuse.FATTR_ATIME_NOW, in.Atime, in.Atimensec),
		pick(fuse.FATTR_MTIME, fuse.FATTR_MTIME_NOW, in.Mtime, in.Mtimensec),
	}, 0)
}

func (fs *fileSystem) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, status fuse.Status) {
	status = fs.onNode(in.NodeId, toExamine, func(file *pin) error {
		buf := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(file.fd, "", buf)
		target = buf[:max(n, 0)]
		return err
	})
	return target, status
}

func (fs *fileSystem) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	var st unix.Statfs_t
	err := unix.Fstatfs(fs.root, &st)
	*out = fuse.StatfsOut{
		Blocks: st.Blocks, Bfree: st.Bfree, Bavail: st.Bavail, Files: st.Files, Ffree: st.Ffree,
		Bsize: uint32(st.Bsize), Frsize: uint32(st.Frsize), NameLen: uint32(st.Namelen),
	}
	return fuse.ToStatus(err)
}

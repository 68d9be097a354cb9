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

// inode mixes the device into an inode number. Commands see one file system, although its
// files come from several disks whose inode numbers may collide.
func (f *filter) inode(device, inode uint64) uint64 {
	return inode ^ bits.Reverse64(device^f.nodes.device)
}

// attr shows every file as the guest user's.
func (f *filter) attr(st *unix.Statx_t) fuse.Attr {
	return fuse.Attr{
		Ino:  f.inode(identify(st).device, st.Ino),
		Mode: uint32(st.Mode), Nlink: st.Nlink,
		Size: st.Size, Blocks: st.Blocks, Blksize: st.Blksize,
		Atime: uint64(st.Atime.Sec), Atimensec: st.Atime.Nsec,
		Mtime: uint64(st.Mtime.Sec), Mtimensec: st.Mtime.Nsec,
		Ctime: uint64(st.Ctime.Sec), Ctimensec: st.Ctime.Nsec,
		Owner: fuse.Owner{Uid: guest.UID, Gid: guest.GID},
	}
}

func (f *filter) describe(file *file, st *unix.Statx_t, out *fuse.AttrOut) {
	out.Attr = f.attr(st)
	out.SetTimeout(f.nodes.attrTimeout(file.place))
	f.nodes.setAttr(file.node, &out.Attr)
}

// An intent is what a request means to do with a file.
type intent bool

const (
	toExamine intent = false
	toChange  intent = true
)

// pin returns a descriptor for file, found by its path or else through one of its open
// handles. A file that has lost this name may still have another, protected one, so a handle
// gives no more access than it was opened with.
func (f *filter) pin(file *file, purpose intent) (fd int, st unix.Statx_t, failure error) {
	failure = unix.ENOENT
	if !file.gone {
		if fd, failure = file.store.open(file.path, unix.O_PATH, 0); failure == nil {
			if st, failure = statWith(fd, "", file.syncFlags()); failure == nil {
				if f.nodes.follows(file.node, &st) {
					file.store.overlay.adjust(file.path, &st)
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

// syncFlags returns the statx flags that bypass the VM's cache of its share, except below node_modules.
func (at place) syncFlags() int {
	if at.packages != nil {
		return 0
	}
	return unix.AT_STATX_FORCE_SYNC
}

// fileFor returns the file with that node ID. A folder's node is shared by all commands, and
// resolves in the caller's view. Any other node is the same file for every caller.
func (f *filter) fileFor(c caller, id uint64) (*file, error) {
	file, err := f.nodes.file(id)
	if err != nil {
		return nil, err
	}
	switch file.path = f.view(c).respell(file.path); {
	case file.node.kind == unix.S_IFDIR:
		file.place = f.view(c).resolve(file.place)
	case file.node.overlay != nil:
		file.store, file.overlay, file.packages = &file.node.overlay.view, file.node.overlay, nil
	default:
		file.store = f.store
	}
	return file, nil
}

// sees reports whether the caller would find file under its name, and not another command's version.
func (f *filter) sees(c caller, file *file) bool {
	if file.gone {
		return file.overlay == nil || file.overlay == c.overlays[f]
	}
	return f.view(c).resolve(file.place).overlay == file.overlay
}

// onFile runs act on the file that a request names. The caller is empty if it is no command.
func (f *filter) onFile(in *fuse.InHeader, act func(caller, *file) error) fuse.Status {
	c, _ := f.commands.caller(in.Pid)
	f.renaming.RLock()
	defer f.renaming.RUnlock()
	file, err := f.fileFor(c, in.NodeId)
	if err == nil {
		err = act(c, file)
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
	return f.onFile(&in.InHeader, func(_ caller, file *file) error {
		st, err := f.examine(file)
		if err == nil {
			f.describe(file, &st, out)
		} else if file.gone {
			// A deleted folder or FIFO can still be in use, and the filter has no handle of it to examine.
			out.Attr, err = file.attr, nil
			out.Nlink = 0
		}
		return err
	})
}

// Access checks only the mode, not the policy. A program then goes on to try the operation,
// whose refusal is reported to the user.
func (f *filter) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	return f.onFile(&in.InHeader, func(_ caller, file *file) error {
		st, err := f.examine(file)
		if needs := (in.Mask & 7) << 6; err == nil && uint32(st.Mode)&needs != needs {
			return unix.EACCES
		}
		return err
	})
}

func (f *filter) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, status fuse.Status) {
	status = f.onFile(in, func(_ caller, file *file) error {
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
	return f.onFile(in, func(_ caller, file *file) error {
		var st unix.Statfs_t
		root, _ := file.store.locate(file.path)
		err := unix.Fstatfs(root, &st)
		*out = fuse.StatfsOut{
			Blocks: st.Blocks, Bfree: st.Bfree, Bavail: st.Bavail, Files: st.Files, Ffree: st.Ffree,
			Bsize: uint32(st.Bsize), Frsize: uint32(st.Frsize), NameLen: uint32(st.Namelen),
		}
		return err
	})
}

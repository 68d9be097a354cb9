//go:build linux

package workspace

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/files/protect"
)

func (f *filter) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	uid, setsUID := in.GetUID()
	gid, setsGID := in.GetGID()
	return f.onFile(&in.InHeader, func(c caller, file *file) error {
		if c.Command == nil || setsUID && uid != guest.UID || setsGID && gid != guest.GID {
			return unix.EPERM
		}
		if file.overlay != nil && file.overlay != c.overlays[f] {
			return unix.ESTALE
		}
		seen := f.view(c).resolve(file.place)
		verdict, err := f.permit(c, seen, f.change(c, seen, file.node.kind))
		switch {
		case err != nil:
			return err
		case verdict.Lands() || file.overlay != nil && file.gone:
		case file.overlay != nil:
			if _, err := f.hold(c, file.place, wholeFile); err != nil {
				return err
			}
		default:
			out.Attr = file.attr // the node is the host's file, which stays as it is
			return f.holdAttr(c, file, seen, in)
		}
		return f.setAttr(c, file, in, out)
	})
}

// holdAttr changes the command's own version of the host's file.
func (f *filter) holdAttr(c caller, file *file, at place, in *fuse.SetAttrIn) error {
	mode, setsMode := in.GetMode()
	switch {
	case file.gone:
		return unix.ESTALE
	case file.node.kind == unix.S_IFDIR && setsMode:
		return f.holdMode(c, at.path, mode)
	case file.node.kind == unix.S_IFDIR:
		return nil
	}
	at, err := f.copyFiltered(c, at)
	if err == nil {
		at, err = f.hold(c, at, wholeFile)
	}
	if err != nil {
		return err
	}
	return f.setAttrByName(c, at, in)
}

func (f *filter) setAttr(c caller, file *file, in *fuse.SetAttrIn, out *fuse.AttrOut) error {
	fd, st, err := f.pin(file, toChange)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	size, setsSize := in.GetSize()
	mode, setsMode := in.GetMode()
	_, byHandle := in.GetFh()
	if needsCopy := f.needsOwnCopy(c, file.place, &st); needsCopy && !file.gone && !byHandle && (setsSize || setsMode && mode&0o7777 != uint32(st.Mode)&0o7777) {
		if err := f.store.breakLink(fd, &st, file.path); err != nil {
			return err
		}
		out.Attr = file.attr
		return f.setAttrByName(c, file.place, in)
	} else if !needsCopy {
		if err := f.permitAliases(c, file.place, &st, false, true); err != nil {
			return err
		}
	}
	if size > 0 && !file.gone && file.overlay == nil {
		if log, err := f.gitLogWithTokens(c, file.path); log != nil || err != nil {
			return unix.EPERM // a URL that is cut short would show its token
		}
	}
	change := func() error { return f.changeAttr(fd, &st, in) }
	// Git touches a pack in place of writing an object that it has, which is no reason to save the pack.
	if file.gone || !setsSize && !setsMode && f.gitPart(file.place) == protect.GitObject {
		err = change()
	} else {
		err = f.record(c, file.place, uncachedStat(fd, ""), change)
	}
	if err != nil {
		return err
	}
	if st, err = stat(fd, ""); err != nil {
		return err
	}
	f.nodes.mu.Lock()
	file.node.identity = identify(&st) // a symlink's identity includes its modification time
	f.nodes.mu.Unlock()
	f.describe(file, &st, out)
	return nil
}

// setAttrByName is for a file that has just replaced the one that the request names.
func (f *filter) setAttrByName(c caller, at place, in *fuse.SetAttrIn) error {
	fd, st, err := at.store.pinByName(at.path)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	in.Valid &^= fuse.FATTR_FH
	return f.record(c, at, uncachedStat(fd, ""), func() error { return f.changeAttr(fd, &st, in) })
}

func (f *filter) changeAttr(pinned int, st *unix.Statx_t, in *fuse.SetAttrIn) error {
	for _, set := range []func(int, *unix.Statx_t, *fuse.SetAttrIn) error{f.setSize, f.setMode, f.setTimes} {
		if err := set(pinned, st, in); err != nil {
			return err
		}
	}
	return nil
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
	fd, err := f.store.reopen(pinned, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	if err := clearSetuid(fd, st); err != nil {
		return err
	}
	return truncate(fd)
}

// clearSetuid removes the setuid and setgid bits before a write, so that no modified program keeps them.
func clearSetuid(fd int, st *unix.Statx_t) error {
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

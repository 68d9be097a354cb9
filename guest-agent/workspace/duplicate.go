//go:build linux

package workspace

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// pinByName returns an O_PATH descriptor for the entry rel, and its current attributes.
func (s *store) pinByName(rel string) (pinned int, st unix.Statx_t, err error) {
	if pinned, err = s.open(rel, unix.O_PATH, 0); err != nil {
		return -1, st, err
	}
	if st, err = statWith(pinned, "", unix.AT_STATX_FORCE_SYNC); err != nil {
		closeFD(pinned)
	}
	return pinned, st, err
}

// reopen opens the regular file that pinned holds.
func (s *store) reopen(pinned, flags int) (fd int, err error) {
	err = retry(func() (err error) {
		fd, err = unix.Openat(s.proc, procLink(pinned), flags|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}

func (s *store) contentOfPinned(pinned int, limit int64) ([]byte, error) {
	fd, err := s.reopen(pinned, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer closeFD(fd)
	return contentUpTo(fd, limit)
}

// duplicate atomically creates the entry base of dir as a copy of pinned, which st describes
// and which is not a folder. If content is not nil, a regular file's copy gets that content
// instead.
func (s *store) duplicate(pinned int, st *unix.Statx_t, content []byte, dir int, base string) (err error) {
	temporary, mode := protect.Temporary+rand.Text(), permissions(kindOf(st), uint32(st.Mode))
	switch kindOf(st) {
	case unix.S_IFREG:
		err = s.copyContents(pinned, content, dir, temporary, mode)
	case unix.S_IFLNK:
		var target string
		if target, err = readLink(pinned, ""); err == nil {
			err = symlink(target, dir, temporary)
		}
	case unix.S_IFIFO, unix.S_IFSOCK:
		err = s.mknod(dir, temporary, kindOf(st), mode)
	default:
		return unix.EPERM
	}
	if err == nil {
		times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Sec: st.Mtime.Sec, Nsec: int64(st.Mtime.Nsec)}}
		_ = unix.UtimesNanoAt(dir, temporary, times, unix.AT_SYMLINK_NOFOLLOW) // a share may keep none for a symlink
		err = retry(func() error { return unix.Renameat(dir, temporary, dir, base) })
	}
	if err != nil {
		_ = unix.Unlinkat(dir, temporary, 0)
	}
	// FUSE needs the bare errno, not a wrapped error.
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

func (s *store) copyContents(pinned int, content []byte, dir int, base string, mode uint32) error {
	fd, err := openBeneath(dir, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	target := os.NewFile(uintptr(fd), base)
	if content != nil {
		_, err = target.Write(content)
	} else if fd, err = s.reopen(pinned, unix.O_RDONLY); err == nil {
		source := os.NewFile(uintptr(fd), base)
		_, err = io.Copy(target, source)
		source.Close()
	}
	return errors.Join(err, unix.Fchmod(int(target.Fd()), mode), target.Close())
}

// needsOwnCopy reports whether the hard link st must be broken before it is changed. That is
// so where undo does not apply, as in node_modules: an install may write there, and another
// link to the file may be a source file, or a file in the host's pnpm store. It is so in
// git's history too, which a local clone shares. A link to a file with hidden tokens is never
// copied, since the copy would show them.
func (f *filter) needsOwnCopy(c caller, at place, st *unix.Statx_t) bool {
	return st.Nlink > 1 && kindOf(st) == unix.S_IFREG && f.onHost(at) &&
		(!c.policy.Undoable(f.policyPath(at.path)) || f.gitPart(at) != 0) && f.linkedTokenRefusal(c, at, st) == nil
}

// breakLink puts a copy of the file st, which fd holds, under the name rel.
func (s *store) breakLink(fd int, st *unix.Statx_t, rel string) error {
	return s.inParent(rel, func(dir int, base string) error { return s.duplicate(fd, st, nil, dir, base) })
}

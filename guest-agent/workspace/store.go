//go:build linux

package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/guest-agent/shares"
)

const pathFlags = unix.O_PATH | unix.O_CLOEXEC

// A store is the files behind a filter. It reaches each by its path, without
// following any symlink, and so holds no descriptor between requests.
type store struct {
	root, proc int
	// caches says that root is a FUSE mount, whose entries the kernel caches. used says that a
	// name may be in that cache.
	caches bool
	used   *atomic.Bool
	// folds says that the host usually ignores letter case and Unicode form. fixed has the
	// spellings of the filter's rewritten files.
	folds bool
	fixed spellings
	// overlay, if this is a command's view, has its own versions of some paths.
	overlay *overlay
	// folders are stored on the sandbox's disk instead of the host's.
	folders *diskFolders
}

// makeFolder returns a descriptor of a folder on the sandbox's disk.
func makeFolder(dir string) (int, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return -1, err
	}
	fd, err := unix.Open(dir, pathFlags|unix.O_DIRECTORY, 0)
	if err != nil {
		return -1, fmt.Errorf("open %s: %w", dir, err)
	}
	return fd, nil
}

// locate returns the folder that holds rel, and its path from there.
func (s *store) locate(rel string) (root int, below string) {
	if entry, top, ok := s.overlay.find(rel); ok {
		return s.overlay.disk.root, entry.name + rel[len(top):]
	}
	if folder, below := s.diskFolderOf(rel); folder != nil {
		return s.folders.root, folder.name + below
	}
	s.trackLookup(rel)
	return s.root, rel
}

// resolve returns a place as this view has it.
func (s *store) resolve(at place) place {
	at.store, at.overlay, at.path = s, nil, s.respell(at.path)
	if _, _, ok := s.overlay.find(at.path); ok {
		at.overlay, at.packages = s.overlay, nil // the kernel must not cache what only this command may see
	}
	return at
}

func (s *store) isFolder(rel string) bool {
	st, err := s.stat(rel)
	return err == nil && kindOf(&st) == unix.S_IFDIR
}

func (s *store) isEmpty(dir string) bool {
	entries, err := s.list(dir)
	return !shares.Exhausted(err) && len(entries) <= len([]string{".", ".."})
}

func openBeneath(root int, rel string, flags int, mode uint32) (int, error) {
	return openResolving(root, rel, flags, mode, 0)
}

func openResolving(root int, rel string, flags int, mode uint32, resolve uint64) (int, error) {
	for {
		var fd int
		err := retry(func() (err error) {
			fd, err = unix.Openat2(root, rel, &unix.OpenHow{
				Flags: uint64(flags | unix.O_NOFOLLOW | unix.O_CLOEXEC), Mode: uint64(mode),
				Resolve: resolve | unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
			})
			return err
		})
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR):
			// The host has replaced a folder on the path. ESTALE makes the kernel look the path up again.
			return -1, unix.ESTALE
		default:
			return fd, err
		}
	}
}

func (s *store) open(rel string, flags int, mode uint32) (int, error) {
	root, below := s.locate(rel)
	return openBeneath(root, below, flags, mode)
}

// inParent runs act on the folder that holds rel, and the entry's name there.
func (s *store) inParent(rel string, act func(dir int, base string) error) error {
	root, below := s.locate(rel)
	parent, base := path.Split(below)
	if parent == "" {
		return act(root, base)
	}
	dir, err := openBeneath(root, parent, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer closeFD(dir)
	return act(dir, base)
}

func (s *store) stat(rel string) (unix.Statx_t, error) { return s.statWith(rel, 0) }

func (s *store) statWith(rel string, flags int) (st unix.Statx_t, err error) {
	defer s.overlay.adjust(rel, &st)
	root, below := s.locate(rel)
	if !strings.Contains(below, "/") {
		return statWith(root, below, flags)
	}
	fd, err := openBeneath(root, below, unix.O_PATH, 0)
	if err != nil {
		return st, err
	}
	defer closeFD(fd)
	return statWith(fd, "", flags)
}

// stat describes the entry base of the folder fd, or fd itself if base is empty.
func stat(fd int, base string) (unix.Statx_t, error) { return statWith(fd, base, 0) }

func statWith(fd int, base string, flags int) (st unix.Statx_t, err error) {
	flags |= unix.AT_EMPTY_PATH | unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT
	err = retry(func() error { return unix.Statx(fd, base, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &st) })
	return st, err
}

// readLink reads the entry base of the folder fd, or fd itself if base is empty.
func readLink(fd int, base string) (string, error) {
	var buf [unix.PathMax]byte
	var n int
	err := retry(func() (err error) {
		n, err = unix.Readlinkat(fd, base, buf[:])
		return err
	})
	return string(buf[:max(n, 0)]), err
}

func kindOf(st *unix.Statx_t) uint32 { return uint32(st.Mode) & unix.S_IFMT }

func closeFD(fd int) { _ = unix.Close(fd) }

// procLink is the name in /proc that leads to the file that fd holds, and no
// further. It is the only way to open, chmod or link a path descriptor's file.
func procLink(fd int) string { return "self/fd/" + strconv.Itoa(fd) }

// maxExamined bounds a file whose contents the guard reads. An old reflog can be larger.
const (
	maxExamined = 4 << 20
	maxGitFile  = 64 << 20
)

func contentOf(fd int) ([]byte, error) { return contentUpTo(fd, maxExamined) }

func contentUpTo(fd int, limit int64) ([]byte, error) {
	content, err := io.ReadAll(io.NewSectionReader(descriptor(fd), 0, limit+1))
	if int64(len(content)) > limit {
		return nil, unix.EFBIG
	}
	return content, err
}

type descriptor int

func (fd descriptor) ReadAt(buf []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(fd), buf, offset)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

func (s *store) contentUpTo(rel string, limit int64) ([]byte, error) {
	fd, err := s.open(rel, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer closeFD(fd)
	return contentUpTo(fd, limit)
}

// list returns a folder's entries, "." and ".." among them.
func (s *store) list(dir string) ([]fuse.DirEntry, error) {
	root, below := s.locate(dir)
	fd, err := openBeneath(root, below, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer closeFD(fd)
	var entries []fuse.DirEntry
	// DirEntry.Parse casts each record to a struct with the longest name, so the buffer needs spare room.
	const size = 16 << 10
	var buf [size + 2*unix.NAME_MAX]byte
	for {
		var n int
		err := retry(func() (err error) {
			n, err = unix.Getdents(fd, buf[:size])
			return err
		})
		if err != nil {
			return nil, err
		}
		if n == 0 {
			return s.overlay.merge(dir, s.withPrivate(dir, entries)), nil
		}
		for at := 0; at < n; {
			var entry fuse.DirEntry
			at += entry.Parse(buf[at:])
			if s.caches && root == s.root {
				s.trackLookup(join(dir, entry.Name)) // a server may answer a listing with each entry's inode
			}
			if entry.Mode == 0 {
				st, _ := stat(fd, entry.Name) // of an entry that has gone, the kind stays unknown
				entry.Mode = kindOf(&st)
			}
			entries = append(entries, entry)
		}
	}
}

// walk calls visit on each entry below dir, and enters a folder if visit returns true.
func (s *store) walk(dir string, visit func(rel string, kind uint32) (enter bool)) error {
	entries, err := s.list(dir)
	for _, entry := range entries {
		if entry.Name == "." || entry.Name == ".." {
			continue
		}
		if rel := join(dir, entry.Name); visit(rel, entry.Mode) && entry.Mode == unix.S_IFDIR {
			if failure := s.walk(rel, visit); err == nil || shares.Exhausted(failure) {
				err = failure
			}
		}
	}
	return err
}

func join(dir, base string) string {
	if dir == "." {
		return base
	}
	return dir + "/" + base
}

package share

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// A fileSystem answers FUSE requests from one folder of the host.
type fileSystem struct {
	fuse.RawFileSystem // answers ENOSYS
	*table

	root     int
	rootStat unix.Statx_t
	// descriptors is /proc/self/fd, the only way to open, chmod or link
	// exactly the file that a path descriptor holds.
	descriptors int
	// needsChown is true if the server runs as root, and must give new files to the folder's owner.
	needsChown bool
	// renaming keeps the recorded names in step with the disk.
	renaming sync.RWMutex
}

func newFileSystem(dir string) (*fileSystem, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	fs := &fileSystem{RawFileSystem: fuse.NewDefaultRawFileSystem()}
	var err error
	if fs.root, err = unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: flags}); errors.Is(err, unix.ENOSYS) {
		return nil, errors.New("sharing a folder safely needs openat2, which came with Linux 5.6")
	} else if err != nil {
		return nil, fmt.Errorf("open %q: %w", dir, err)
	}
	if fs.descriptors, err = unix.Open("/proc/self/fd", flags, 0); err != nil {
		closeFD(fs.root)
		return nil, fmt.Errorf("open /proc/self/fd: %w", err)
	}
	if fs.rootStat, err = stat(fs.root, ""); err != nil {
		closeFD(fs.root)
		closeFD(fs.descriptors)
		return nil, fmt.Errorf("examine %q: %w", dir, err)
	}
	fs.table = newTable(&fs.rootStat)
	fs.needsChown = os.Geteuid() == 0 && (fs.rootStat.Uid != 0 || int(fs.rootStat.Gid) != os.Getegid())
	return fs, nil
}

// close must follow the last request.
func (fs *fileSystem) close() {
	for id := range fs.handles {
		fs.release(id)
	}
	closeFD(fs.root)
	closeFD(fs.descriptors)
}

func closeFD(fd int) { _ = unix.Close(fd) }

// stat describes the entry base of the folder fd, or fd itself if base is empty.
func stat(fd int, base string) (st unix.Statx_t, err error) {
	const flags = unix.AT_EMPTY_PATH | unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT
	err = unix.Statx(fd, base, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &st)
	return st, err
}

// A pin is an O_PATH descriptor that keeps a request on one file, without opening that file for I/O.
type pin struct {
	fd   int
	stat unix.Statx_t
	node *node
}

func (p *pin) close()       { closeFD(p.fd) }
func (p *pin) kind() uint16 { return p.stat.Mode & unix.S_IFMT }

// link is the pin's entry in the file system's descriptors. Following it leads
// to the pinned file and no further, even if that is a symlink.
func (p *pin) link() string { return strconv.Itoa(p.fd) }

// entry returns a path descriptor for the entry base of a pinned folder.
func (p *pin) entry(base string) (int, error) {
	return unix.Openat(p.fd, base, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// hold fills in p with the result of a call that returns a descriptor.
func (p *pin) hold(fd int, err error) error {
	if err != nil {
		return err
	}
	p.fd = fd
	if p.stat, err = stat(fd, ""); err != nil {
		p.close()
	}
	return err
}

func (fs *fileSystem) beneathRoot(path string) (int, error) {
	return unix.Openat2(fs.root, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}

// pinByName finds a node under one of its names. ESTALE makes the guest look
// its path up afresh. The caller holds fs.renaming.
func (fs *fileSystem) pinByName(id uint64) (*pin, error) {
	n, seen, err := fs.node(id)
	if err != nil {
		return nil, err
	}
	p := &pin{node: n}
	if id == fuse.FUSE_ROOT_ID {
		return p, p.hold(duplicate(fs.root))
	}
	failure := error(unix.ESTALE)
	for _, at := range seen.names {
		switch err := p.hold(fs.beneathRoot(fs.path(at))); {
		case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP):
		case err != nil:
			failure = err
		case identify(&p.stat) == seen.identity, len(seen.names) == 1 && fs.adopt(n, &p.stat):
			return p, nil
		default:
			p.close()
		}
	}
	return nil, failure
}

func duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

// An intent is what a request means to do with a file.
type intent bool

const (
	toExamine intent = false
	toUse     intent = true
)

// pin finds a node's file by name, or else through one of the guest's open handles. A file
// that still has a name elsewhere may have been moved out of the project, so a handle gives
// no more access than it was opened with.
func (fs *fileSystem) pin(id uint64, purpose intent) (*pin, error) {
	fs.renaming.RLock()
	p, failure := fs.pinByName(id)
	fs.renaming.RUnlock()
	if failure == nil {
		return p, nil
	}
	n, seen, err := fs.node(id)
	if err != nil {
		return nil, err
	}
	p = &pin{node: n}
	for _, h := range seen.handles {
		if h.use(func(fd int) error { return p.hold(duplicate(fd)) }) != nil {
			continue
		}
		if purpose == toExamine || h.writable || p.stat.Nlink == 0 {
			return p, nil
		}
		p.close()
	}
	return nil, failure
}

// pinParent finds the folder in which a request names the entry base. The
// caller holds fs.renaming.
func (fs *fileSystem) pinParent(id uint64, base string) (*pin, error) {
	if base == "" || base == "." || base == ".." || strings.ContainsAny(base, "/\x00") {
		return nil, unix.EINVAL
	}
	dir, err := fs.pinByName(id)
	if err != nil {
		return nil, err
	}
	if dir.kind() != unix.S_IFDIR {
		dir.close()
		return nil, unix.ENOTDIR
	}
	return dir, nil
}

// inParent runs act on the folder in which a request names the entry base.
func (fs *fileSystem) inParent(id uint64, base string, act func(dir *pin) error) fuse.Status {
	fs.renaming.RLock()
	defer fs.renaming.RUnlock()
	dir, err := fs.pinParent(id, base)
	if err != nil {
		return fuse.ToStatus(err)
	}
	defer dir.close()
	return fuse.ToStatus(act(dir))
}

// onNode runs act on the file that a request names.
func (fs *fileSystem) onNode(id uint64, purpose intent, act func(file *pin) error) fuse.Status {
	file, err := fs.pin(id, purpose)
	if err != nil {
		return fuse.ToStatus(err)
	}
	defer file.close()
	return fuse.ToStatus(act(file))
}

package share

import (
	"errors"
	"slices"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// openFlags are the guest's flags that reach the host. Unlike the others, they
// have the same values on every architecture.
const openFlags = unix.O_ACCMODE | unix.O_TRUNC

// openAttempts bounds a race with a host that keeps replacing the file.
const openAttempts = 8

// A handle is a file or folder that the guest has open.
type handle struct {
	node     *node
	device   uint64
	writable bool
	// listing guards a folder's position.
	listing sync.Mutex

	// mu keeps a release from closing fd while a request uses it.
	mu sync.RWMutex
	fd int
}

func (h *handle) use(act func(fd int) error) error {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.fd < 0 {
		return unix.EBADF
	}
	return act(h.fd)
}

func (t *table) handle(id uint64) (*handle, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.handles[id]; h != nil {
		return h, nil
	}
	return nil, unix.EBADF
}

func (t *table) onHandle(id uint64, act func(fd int) error) error {
	h, err := t.handle(id)
	if err != nil {
		return err
	}
	return h.use(act)
}

// register takes over fd, which is the file st, as an open file of node id. It
// fails if the node has meanwhile adopted another file.
func (t *table) register(id uint64, fd int, st *unix.Statx_t, flags uint32, out *fuse.OpenOut) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes[id]
	if n == nil || n.identity != identify(st) {
		closeFD(fd)
		return unix.ESTALE
	}
	mode := flags & unix.O_ACCMODE
	*out = fuse.OpenOut{Fh: t.addHandle(n, fd, mode == unix.O_WRONLY || mode == unix.O_RDWR)}
	if n.identity.kind == unix.S_IFREG {
		out.OpenFlags = fuse.FOPEN_DIRECT_IO // the agent's file system, which commands use, does the caching
	}
	return nil
}

// addHandle takes over fd. The caller holds the table's mutex.
func (t *table) addHandle(n *node, fd int, writable bool) uint64 {
	h := &handle{node: n, device: n.identity.device, fd: fd, writable: writable}
	t.lastID++
	t.handles[t.lastID] = h
	n.handles = append(n.handles, h)
	return t.lastID
}

func (t *table) release(id uint64) {
	t.mu.Lock()
	h := t.handles[id]
	if h == nil {
		t.mu.Unlock()
		return
	}
	delete(t.handles, id)
	h.node.handles = slices.DeleteFunc(h.node.handles, func(other *handle) bool { return other == h })
	t.mu.Unlock()

	h.mu.Lock()
	defer h.mu.Unlock()
	closeFD(h.fd)
	h.fd = -1
}

// reopen opens a pinned regular file, and nothing else: opening a FIFO or a
// device would reach whatever is behind it on the host.
func (fs *fileSystem) reopen(file *pin, flags uint32) (int, error) {
	if file.kind() != unix.S_IFREG {
		return -1, unix.EPERM
	}
	// Clear the setuid and setgid bits before a write. The kernel would leave them set if the
	// writer is root.
	mode := uint32(file.stat.Mode) & 0o7777
	if plain := permissions(unix.S_IFREG, mode); plain != mode && flags&openFlags != unix.O_RDONLY {
		if err := unix.Fchmodat(fs.descriptors, file.link(), plain, 0); err != nil {
			return -1, err
		}
	}
	return unix.Openat(fs.descriptors, file.link(), int(flags&openFlags)|unix.O_CLOEXEC, 0)
}

func (fs *fileSystem) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	for range openAttempts {
		replaced := false
		status := fs.onNode(in.NodeId, toUse, func(file *pin) error {
			fd, err := fs.reopen(file, in.Flags)
			if err != nil {
				return err
			}
			replaced = fs.register(in.NodeId, fd, &file.stat, in.Flags, out) != nil
			return nil
		})
		if !replaced {
			return status
		}
	}
	return fuse.Status(unix.ESTALE)
}

func (fs *fileSystem) Create(_ <-chan struct{}, in *fuse.CreateIn, base string, out *fuse.CreateOut) fuse.Status {
	return fs.inParent(in.NodeId, base, func(dir *pin) error {
		// O_EXCL opens nothing that is there, a symlink's target included.
		flags := int(in.Flags&openFlags) | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
		fd, err := unix.Openat(dir.fd, base, flags, permissions(unix.S_IFREG, in.Mode))
		if err == nil {
			fs.chownToOwner(fd, "")
		} else if errors.Is(err, unix.EEXIST) && in.Flags&unix.O_EXCL == 0 {
			fd, err = fs.openExisting(dir, base, in.Flags)
		}
		if err != nil {
			return err
		}
		return fs.enterOpen(dir, base, fd, in.Flags, out)
	})
}

// openExisting opens a file that the host made after the guest found it missing.
func (fs *fileSystem) openExisting(dir *pin, base string, flags uint32) (int, error) {
	var file pin
	if err := file.hold(dir.entry(base)); err != nil {
		return -1, err
	}
	defer file.close()
	if file.kind() != unix.S_IFREG {
		return -1, unix.ESTALE
	}
	return fs.reopen(&file, flags)
}

func (fs *fileSystem) Tmpfile(_ <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	return fs.inParent(in.NodeId, "unnamed", func(dir *pin) error {
		flags := int(in.Flags&(unix.O_ACCMODE|unix.O_EXCL)) | unix.O_TMPFILE | unix.O_CLOEXEC
		fd, err := unix.Openat(dir.fd, ".", flags, permissions(unix.S_IFREG, in.Mode))
		if err != nil {
			return err
		}
		fs.chownToOwner(fd, "")
		return fs.enterOpen(dir, "", fd, in.Flags, out)
	})
}

// enterOpen takes over fd, and gives it to the guest along with its node.
func (fs *fileSystem) enterOpen(dir *pin, base string, fd int, flags uint32, out *fuse.CreateOut) error {
	st, err := stat(fd, "")
	if err == nil {
		err = fs.enter(dir, base, &st, &out.EntryOut)
	}
	if err != nil {
		closeFD(fd)
		return err
	}
	if err = fs.register(out.NodeId, fd, &st, flags, &out.OpenOut); err != nil {
		fs.forget(out.NodeId, 1)
	}
	return err
}

func (fs *fileSystem) OpenDir(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return fs.onNode(in.NodeId, toUse, func(dir *pin) error {
		if dir.kind() != unix.S_IFDIR {
			return unix.ENOTDIR
		}
		fd, err := unix.Openat(fs.descriptors, dir.link(), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		return fs.register(in.NodeId, fd, &dir.stat, unix.O_RDONLY, out)
	})
}

func (fs *fileSystem) Release(_ <-chan struct{}, in *fuse.ReleaseIn) { fs.release(in.Fh) }
func (fs *fileSystem) ReleaseDir(in *fuse.ReleaseIn)                 { fs.release(in.Fh) }

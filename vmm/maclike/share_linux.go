package maclike

import (
	"hash/fnv"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// The descriptors of a Mac with under 12 GB of memory.
const (
	processFiles = 10_240
	systemFiles  = 30_720
)

// nameLifetime is how long the guest may cache a name, or a folder's attributes. The value
// is a guess. Apple's must be above zero, since its guests keep the files that they have
// used.
const nameLifetime = time.Second

// quirks makes fend's file server behave as Apple's does. Neither takes locks on
// the host, so that needs no change.
type quirks struct {
	fuse.RawFileSystem
	// Each cached inode takes one of the descriptors of this VM, and so does each open file.
	table *FileTable
	vm    int

	// mu also keeps two spellings of one name from being created at once.
	mu     sync.Mutex
	inodes map[uint64]*inode
}

type inode struct {
	lookups uint64
	// salt is derived from the name by which the file was last looked up.
	salt uint64
}

func withQuirks(fs fuse.RawFileSystem, table *FileTable, vm int) fuse.RawFileSystem {
	return &quirks{RawFileSystem: fs, table: table, vm: vm, inodes: map[uint64]*inode{}}
}

// renumber gives a file with several hard links a number that depends on the name last used.
func (n *inode) renumber(attr *fuse.Attr) {
	if n != nil && attr.IsRegular() && attr.Nlink > 1 {
		attr.Ino ^= n.salt
	}
}

// enter runs a request that gives the guest the entry name of dir. It fails first unless
// needs descriptors are free.
func (q *quirks) enter(dir uint64, name string, needs int64, out *fuse.EntryOut, act func(spelling string) fuse.Status) fuse.Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	if status := q.table.room(q.vm, needs); !status.Ok() {
		return status
	}
	name = q.spelling(dir, name)
	if status := act(name); !status.Ok() || out.NodeId == 0 {
		return status
	}
	n := q.inodes[out.NodeId]
	if n == nil {
		if status := q.table.room(q.vm, 1); !status.Ok() {
			q.RawFileSystem.Forget(out.NodeId, 1)
			return status
		}
		q.table.add(q.vm, 1)
		n = &inode{}
		q.inodes[out.NodeId] = n
	}
	hash := fnv.New32a()
	hash.Write([]byte(name))
	n.lookups, n.salt = n.lookups+1, (uint64(hash.Sum32())+dir)<<32
	n.renumber(&out.Attr)
	if out.SetEntryTimeout(nameLifetime); out.IsDir() {
		out.SetAttrTimeout(nameLifetime)
	}
	return fuse.OK
}

func (q *quirks) Forget(id, lookups uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := q.inodes[id]; n != nil {
		if n.lookups -= min(n.lookups, lookups); n.lookups == 0 {
			delete(q.inodes, id)
			q.table.add(q.vm, -1)
		}
	}
	q.RawFileSystem.Forget(id, lookups)
}

func (q *quirks) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return q.enter(in.NodeId, name, 0, out, func(name string) fuse.Status { return q.RawFileSystem.Lookup(cancel, in, name, out) })
}

func (q *quirks) Symlink(cancel <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return q.enter(in.NodeId, name, 1, out, func(name string) fuse.Status { return q.RawFileSystem.Symlink(cancel, in, target, name, out) })
}

func (q *quirks) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return q.enter(in.NodeId, name, 0, out, func(name string) fuse.Status { return q.RawFileSystem.Link(cancel, in, name, out) })
}

func (q *quirks) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	if in.Mode&unix.S_IRUSR == 0 {
		return fuse.EACCES
	}
	return q.enter(in.NodeId, name, 1, out, func(name string) fuse.Status { return q.RawFileSystem.Mkdir(cancel, in, name, out) })
}

func (q *quirks) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	switch {
	case in.Mode&unix.S_IFMT == unix.S_IFSOCK:
		return fuse.ENOTSUP
	case in.Mode&unix.S_IRUSR == 0:
		return fuse.EACCES
	}
	return q.enter(in.NodeId, name, 1, out, func(name string) fuse.Status { return q.RawFileSystem.Mknod(cancel, in, name, out) })
}

func (q *quirks) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return q.enter(in.NodeId, name, 2, &out.EntryOut, func(name string) fuse.Status {
		if status := q.RawFileSystem.Create(cancel, in, name, out); !status.Ok() {
			return status
		}
		if out.Mode&unix.S_IRUSR == 0 {
			// Apple's server makes the file, fails to open it, and leaves it there.
			q.RawFileSystem.Release(cancel, &fuse.ReleaseIn{Fh: out.Fh})
			q.RawFileSystem.Forget(out.NodeId, 1)
			return fuse.EACCES
		}
		q.table.add(q.vm, 1)
		return fuse.OK
	})
}

// Tmpfile fails, since macOS has no O_TMPFILE.
func (q *quirks) Tmpfile(<-chan struct{}, *fuse.CreateIn, *fuse.CreateOut) fuse.Status {
	return fuse.ENOSYS
}

// opening runs a request that opens a file or folder.
func (q *quirks) opening(act func() fuse.Status) fuse.Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	if status := q.table.room(q.vm, 1); !status.Ok() {
		return status
	}
	status := act()
	if status.Ok() {
		q.table.add(q.vm, 1)
	}
	return status
}

func (q *quirks) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return q.opening(func() fuse.Status { return q.RawFileSystem.Open(cancel, in, out) })
}

func (q *quirks) OpenDir(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return q.opening(func() fuse.Status { return q.RawFileSystem.OpenDir(cancel, in, out) })
}

func (q *quirks) Release(cancel <-chan struct{}, in *fuse.ReleaseIn) {
	q.RawFileSystem.Release(cancel, in)
	q.table.add(q.vm, -1)
}

func (q *quirks) ReleaseDir(in *fuse.ReleaseIn) {
	q.RawFileSystem.ReleaseDir(in)
	q.table.add(q.vm, -1)
}

// adjustAttr applies the quirks to a reply with the attributes of the file id.
func (q *quirks) adjustAttr(id uint64, status fuse.Status, out *fuse.AttrOut) fuse.Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.inodes[id].renumber(&out.Attr); out.IsDir() {
		out.SetTimeout(nameLifetime)
	}
	return status
}

func (q *quirks) GetAttr(cancel <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return q.adjustAttr(in.NodeId, q.RawFileSystem.GetAttr(cancel, in, out), out)
}

func (q *quirks) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return q.adjustAttr(in.NodeId, q.RawFileSystem.SetAttr(cancel, in, out), out)
}

// Writev puts an append at the end that the guest last saw, since Apple's server is not known to do better.
func (q *quirks) Writev(cancel <-chan struct{}, in *fuse.WriteIn, data [][]byte) (uint32, fuse.Status) {
	in.Flags &^= unix.O_APPEND
	return q.RawFileSystem.Writev(cancel, in, data)
}

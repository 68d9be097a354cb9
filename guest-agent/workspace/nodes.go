//go:build linux

package workspace

import (
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// maxReplacedFiles bounds the descriptors that are kept for files that a rename has replaced.
const maxReplacedFiles = 64

// An identity tells files apart even when an inode number is used again.
type identity struct {
	device, inode uint64
	born          unix.StatxTimestamp
}

func identify(st *unix.Statx_t) identity {
	id := identity{device: unix.Mkdev(st.Dev_major, st.Dev_minor), inode: st.Ino}
	if kindOf(st) == unix.S_IFLNK {
		id.born = st.Mtime // the kernel caches the target, and a share may report no birth time
	} else if st.Mask&unix.STATX_BTIME != 0 {
		id.born = st.Btime
	}
	return id
}

// A node is a name that the kernel knows. Each hard link has its own, so that a
// request is always about one path, which is what a policy checks.
type node struct {
	id   uint64
	kind uint32
	// overlay is the overlay that has the file. It is nil for a folder, and for a file of the host.
	overlay *overlay
	// opening keeps a second open from using pages that the first is still filling.
	opening sync.Mutex
	// cached is what the kernel's pages hold. It and everOpened are guarded by opening.
	cached     version
	everOpened bool
	// sum is the checksum of the contents when they were last preloaded or compared.
	sum uint64

	// The rest is guarded by the table's mutex.
	parent    *node
	base, key string
	children  map[string]*node
	lookups   uint64
	identity  identity
	// attr is what the kernel was last told.
	attr    fuse.Attr
	handles []*handle
	// gone says that the file has lost this name. displaced says that the host gave the name
	// to another file.
	gone, displaced bool
	// replacedFile keeps the file open after a rename has replaced it, for an open that is in flight.
	replacedFile *handle
	// former has the children that the host has replaced, until their watchers have been notified.
	former map[string]*node
}

// A table holds the nodes and the open files, by the numbers that the kernel uses.
type table struct {
	device uint64

	mu            sync.Mutex
	lastID        uint64
	root          *node
	nodes         map[uint64]*node
	handles       map[uint64]*handle
	replacedFiles int
	// cachedUntil is when the kernel's cached entries below node_modules have all expired.
	cachedUntil time.Time
}

func newTable(st *unix.Statx_t) *table {
	root := &node{id: fuse.FUSE_ROOT_ID, kind: unix.S_IFDIR, identity: identify(st), attr: fuse.Attr{Mode: uint32(st.Mode)}}
	return &table{
		device: root.identity.device, lastID: root.id, root: root,
		nodes: map[uint64]*node{root.id: root}, handles: map[uint64]*handle{},
	}
}

// adopt points n at the file st that now has its name, and reports whether it could. That is
// possible for a folder, and for a regular file that nobody has open. An editor's save by
// rename then neither fails an open in flight, nor ends an inotify watch on the file. The
// caller holds the mutex.
func (t *table) adopt(n *node, st *unix.Statx_t) bool {
	switch {
	case n.kind != kindOf(st):
		return false
	case n.identity == identify(st):
		return true
	case n.kind != unix.S_IFDIR && (n.kind != unix.S_IFREG || len(n.handles) > 0):
		return false
	}
	n.identity = identify(st)
	return true
}

func (t *table) follows(n *node, st *unix.Statx_t) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.adopt(n, st)
}

// remember counts one lookup of the file st.
func (t *table) remember(at place, st *unix.Statx_t, attr *fuse.Attr) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := at.parent.children[at.key(kindOf(st))]
	if n == nil || !t.adopt(n, st) {
		if n != nil {
			n.displace()
		}
		t.lastID++
		n = &node{id: t.lastID, kind: kindOf(st), identity: identify(st)}
		n.attach(at)
	}
	t.nodes[n.id] = n
	n.lookups++
	n.attr = *attr
	return n
}

// recall counts one lookup of n, unless it has been pruned.
func (t *table) recall(n *node) (attr fuse.Attr, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ok = n.lookups > 0 || len(n.children) > 0; ok {
		t.nodes[n.id] = n
		n.lookups++
	}
	return n.attr, ok
}

// setAttr records the attributes that the kernel is being given for n.
func (t *table) setAttr(n *node, attr *fuse.Attr) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n.attr = *attr
}

func (n *node) attach(at place) {
	if at.parent.children == nil {
		at.parent.children = map[string]*node{}
	}
	n.parent, n.base, n.key = at.parent, at.base, at.key(n.kind)
	at.parent.children[n.key] = n
	if n.kind != unix.S_IFDIR {
		n.overlay = at.overlay
	}
}

func (n *node) displace() {
	if n.parent.former == nil {
		n.parent.former = map[string]*node{}
	}
	n.gone, n.displaced, n.parent.former[n.key] = true, true, n
}

func (n *node) detach() {
	if n.parent.former[n.key] == n {
		delete(n.parent.former, n.key)
	}
	if n.parent.children[n.key] == n {
		delete(n.parent.children, n.key)
	}
}

// prune removes a node that the kernel has forgotten, and any forgotten folders above it. A
// folder stays while it has children, because an inotify watch keeps a file's node alive but
// not its parents.
func (n *node) prune() {
	for ; n.parent != nil && n.lookups == 0 && len(n.children)+len(n.former) == 0; n = n.parent {
		n.detach()
	}
}

func (t *table) forget(id, lookups uint64) {
	var replacedFile *handle
	t.mu.Lock()
	if n := t.nodes[id]; n != nil && n != t.root {
		if n.lookups -= min(n.lookups, lookups); n.lookups == 0 {
			delete(t.nodes, id)
			n.prune()
			if replacedFile = n.replacedFile; replacedFile != nil {
				n.replacedFile = nil
				t.replacedFiles--
			}
		}
	}
	t.mu.Unlock()
	if replacedFile != nil {
		replacedFile.close()
	}
}

// removed records that an entry of that kind is gone.
func (t *table) removed(at place, kind uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := at.parent.children[at.key(kind)]; n != nil {
		n.detach()
		n.gone = true
	}
}

// keepReplaced takes over fd, a descriptor of the file at a place that a rename has just replaced.
func (t *table) keepReplaced(at place, fd int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := at.parent.children[at.key(unix.S_IFREG)]; n != nil && t.replacedFiles < maxReplacedFiles {
		n.replacedFile = &handle{fd: fd}
		t.replacedFiles++
	} else {
		closeFD(fd)
	}
}

// moved records the rename of an entry of that kind. With exchange, what was at the target moves too.
func (t *table) moved(from, to place, kind uint32, exchange bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	source, target := from.parent.children[from.key(kind)], to.parent.children[to.key(kind)]
	delete(from.parent.children, from.key(kind))
	if source != nil {
		source.attach(to)
	}
	if exchange && target != nil {
		target.attach(from)
	}
}

// movedToHost makes a node of an overlay stand for its copy st in the host's folder.
func (t *table) movedToHost(n *node, st *unix.Statx_t) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n.overlay, n.identity = nil, identify(st)
}

// former returns the node that has lost its name in dir to another file, if any.
func (t *table) former(dir *node, base string) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	if dir == nil {
		return nil
	}
	return dir.former[base]
}

// retire records that n has lost its name, which another node may have by now.
func (t *table) retire(n *node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n.detach()
	n.gone = true
}

//go:build linux

package workspace

import (
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// maxRemains bounds the descriptors held for replaced files.
const maxRemains = 64

// An identity tells files apart even when an inode number is used again.
type identity struct {
	device, inode uint64
	born          unix.StatxTimestamp
}

func identify(st *unix.Statx_t) identity {
	id := identity{device: unix.Mkdev(st.Dev_major, st.Dev_minor), inode: st.Ino}
	if kindOf(st) == unix.S_IFLNK {
		id.born = st.Mtime // the kernel keeps the target, and a share may know no birth
	} else if st.Mask&unix.STATX_BTIME != 0 {
		id.born = st.Btime
	}
	return id
}

// A node is a name that the kernel knows. Each hard link has its own, so that a
// request is always about one path, which is what a policy judges.
type node struct {
	id   uint64
	kind uint32
	// overlay has the file, unless that is the host's or a folder.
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
	// gone says that the name is no longer this file's, and displaced that the host gave it to another.
	gone, displaced bool
	// remains keeps a file that a rename replaced, for an open that is under way.
	remains *handle
	// former holds the children that the host has replaced, until their watchers hear.
	former map[string]*node
}

// A table holds the nodes and the open files, by the numbers that the kernel uses.
type table struct {
	device uint64

	mu      sync.Mutex
	lastID  uint64
	root    *node
	nodes   map[uint64]*node
	handles map[uint64]*handle
	remains int
	// trustedUntil is when the kernel's trust in node_modules ends.
	trustedUntil time.Time
}

func newTable(st *unix.Statx_t) *table {
	root := &node{id: fuse.FUSE_ROOT_ID, kind: unix.S_IFDIR, identity: identify(st), attr: fuse.Attr{Mode: uint32(st.Mode)}}
	return &table{
		device: root.identity.device, lastID: root.id, root: root,
		nodes: map[uint64]*node{root.id: root}, handles: map[uint64]*handle{},
	}
}

// adopt reports whether n can stand for the file that now has its name. A
// folder always can, and so can a file that nobody has open: then a save by
// rename neither fails an open that is under way, nor ends a watch on the file.
// The caller holds the mutex.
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

// told records what the kernel is being told of n.
func (t *table) told(n *node, attr *fuse.Attr) {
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

// prune takes out a node that the kernel has forgotten, and such folders above it.
// One stays while it leads to another: a watch holds a file, but not its folders.
func (n *node) prune() {
	for ; n.parent != nil && n.lookups == 0 && len(n.children)+len(n.former) == 0; n = n.parent {
		n.detach()
	}
}

func (t *table) forget(id, lookups uint64) {
	var remains *handle
	t.mu.Lock()
	if n := t.nodes[id]; n != nil && n != t.root {
		if n.lookups -= min(n.lookups, lookups); n.lookups == 0 {
			delete(t.nodes, id)
			n.prune()
			if remains = n.remains; remains != nil {
				n.remains = nil
				t.remains--
			}
		}
	}
	t.mu.Unlock()
	if remains != nil {
		remains.close()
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

// keep takes over fd, which holds the file that a rename takes a name from.
func (t *table) keep(at place, fd int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := at.parent.children[at.key(unix.S_IFREG)]; n != nil && t.remains < maxRemains {
		n.remains = &handle{fd: fd}
		t.remains++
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

// landed makes an overlay's node that of its copy st in the host's folder.
func (t *table) landed(n *node, st *unix.Statx_t) {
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

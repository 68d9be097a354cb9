package share

import (
	"slices"
	"strings"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// maxNodes bounds the memory that a guest which forgets nothing can take.
	maxNodes = 4 << 20
	// maxNames is how many hard links of a file are remembered. The guest
	// looks any other up again when it is told that the file is stale.
	maxNames = 8
	// maxRemovedFiles bounds the descriptors that are kept for removed files.
	maxRemovedFiles = 64
	// maxDepth is the deepest that a path of PATH_MAX bytes goes.
	maxDepth = unix.PathMax / 2
)

// An identity tells files apart even when the host reuses an inode number.
type identity struct {
	device, inode uint64
	born          unix.StatxTimestamp
	kind          uint16
}

func identify(st *unix.Statx_t) identity {
	id := identity{device: unix.Mkdev(st.Dev_major, st.Dev_minor), inode: st.Ino, kind: st.Mode & unix.S_IFMT}
	if st.Mask&unix.STATX_BTIME != 0 {
		id.born = st.Btime
	}
	return id
}

// A name is a place where a file was seen.
type name struct {
	parent *node
	base   string
}

// A node is a file that the guest knows. It holds no descriptor while it has a name.
type node struct {
	id uint64

	// The rest is guarded by the table's mutex.
	identity identity
	lookups  uint64
	names    []name // the latest first
	handles  []*handle
	// shared is true if the file had several hard links when last seen.
	shared bool
	// removedFile is the handle that keeps the file open after the guest has removed it.
	removedFile uint64
}

// A table holds the nodes and the open files, by the numbers that the guest uses.
type table struct {
	mu           sync.Mutex
	lastID       uint64
	nodes        map[uint64]*node
	byIdentity   map[identity]*node
	handles      map[uint64]*handle
	removedFiles int
}

func newTable(root *unix.Statx_t) *table {
	n := &node{id: fuse.FUSE_ROOT_ID, identity: identify(root)}
	return &table{
		lastID:     n.id,
		nodes:      map[uint64]*node{n.id: n},
		byIdentity: map[identity]*node{},
		handles:    map[uint64]*handle{},
	}
}

// node returns the node with the given number, and a copy that needs no lock.
func (t *table) node(id uint64) (*node, node, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes[id]
	if n == nil {
		return nil, node{}, unix.ESTALE
	}
	seen := *n
	seen.names, seen.handles = slices.Clone(n.names), slices.Clone(n.handles)
	return n, seen, nil
}

// path returns where a name is, from the project folder.
func (t *table) path(at name) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	parts := []string{at.base}
	for at.parent.id != fuse.FUSE_ROOT_ID {
		// Moves on the host can leave folders recorded as each other's parents.
		if len(at.parent.names) == 0 || len(parts) > maxDepth {
			return ""
		}
		at = at.parent.names[0]
		parts = append(parts, at.base)
	}
	slices.Reverse(parts)
	return strings.Join(parts, "/")
}

// remember counts one lookup of the file st, which has no name if at.base is empty.
func (t *table) remember(at name, st *unix.Statx_t) (id uint64, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.byIdentity[identify(st)]
	if n == nil {
		if len(t.nodes) >= maxNodes {
			return 0, unix.ENFILE
		}
		t.lastID++
		n = &node{id: t.lastID, identity: identify(st)}
		t.nodes[n.id], t.byIdentity[n.identity] = n, n
	}
	n.lookups++
	n.shared = st.Nlink > 1
	if at.base != "" {
		n.addName(at)
	}
	return n.id, nil
}

func (n *node) addName(at name) {
	n.dropName(at)
	others := maxNames - 1
	if n.identity.kind == unix.S_IFDIR {
		others = 0
	}
	n.names = slices.Insert(n.names[:min(len(n.names), others)], 0, at)
}

func (n *node) dropName(at name) {
	n.names = slices.DeleteFunc(n.names, func(other name) bool { return other == at })
}

func (t *table) forget(id, lookups uint64) {
	var removedFile uint64
	t.mu.Lock()
	if n := t.nodes[id]; n != nil && id != fuse.FUSE_ROOT_ID {
		if n.lookups -= min(n.lookups, lookups); n.lookups == 0 {
			delete(t.nodes, id)
			t.unindex(n)
			if removedFile = n.removedFile; removedFile != 0 {
				t.removedFiles--
			}
		}
	}
	t.mu.Unlock()
	t.release(removedFile)
}

func (t *table) unindex(n *node) {
	if t.byIdentity[n.identity] == n {
		delete(t.byIdentity, n.identity)
	}
}

// moved records that the guest renamed the file st.
func (t *table) moved(st *unix.Statx_t, from, to name) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.byIdentity[identify(st)]; n != nil {
		n.dropName(from)
		n.addName(to)
	}
}

// unlinked records that the guest took a name from a file. If that was its
// last, the file is kept until the guest forgets it, as on a local disk: an open
// may be under way, and the guest holds FIFOs and folders without opening them here.
func (t *table) unlinked(file *pin, at name) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.byIdentity[identify(&file.stat)]
	if n == nil {
		return
	}
	n.dropName(at)
	if file.stat.Nlink > 1 && file.kind() != unix.S_IFDIR {
		return
	}
	t.unindex(n)
	if t.removedFiles < maxRemovedFiles && n.removedFile == 0 {
		if fd, err := duplicate(file.fd); err == nil {
			n.removedFile = t.addHandle(n, fd, false)
			t.removedFiles++
		}
	}
}

// adopt points n at the file that has replaced it on the host, unless the guest may still be
// using the old one, and reports whether it did. An editor may save by rename between the
// guest's lookup and its open, and the guest retries only once.
func (t *table) adopt(n *node, st *unix.Statx_t) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	successor := identify(st)
	if n.identity.kind != unix.S_IFREG || successor.kind != unix.S_IFREG ||
		n.shared || len(n.handles) > 0 || t.nodes[n.id] == nil {
		return false
	}
	t.unindex(n)
	n.identity = successor
	if t.byIdentity[successor] == nil {
		t.byIdentity[successor] = n
	}
	return true
}

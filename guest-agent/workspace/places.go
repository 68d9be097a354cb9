//go:build linux

package workspace

import (
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// A place is the location that a request names: a parent node and a base name, with the path
// that they had when the request came.
type place struct {
	parent     *node
	base, path string
	// packages is the node_modules that the name is below, if any.
	packages *node
	// store is the calling command's view. overlay is set if the path is in that command's overlay.
	store   *store
	overlay *overlay
}

// key returns the place's key in its parent's children. A file in an overlay has a node of
// its own, so that other commands never share its cached pages. A folder has one node for
// all commands.
func (at place) key(kind uint32) string {
	if at.overlay == nil || kind == unix.S_IFDIR {
		return at.base
	}
	return at.base + at.overlay.tag
}

// child returns the place of an entry in the folder at, which the kernel need not know.
func (at place) child(base string) place {
	return at.store.resolve(place{base: base, path: join(at.path, base), packages: at.packages})
}

// placeOf returns the place of base in parent, and whether the folders above it still exist.
// The caller holds the mutex.
func (t *table) placeOf(parent *node, base string) (at place, exists bool) {
	at, exists = place{parent: parent, base: base, path: "."}, true
	if parent == nil {
		return at, exists
	}
	names := append(make([]string, 0, 16), base)
	for dir := parent; dir != t.root; dir = dir.parent {
		names = append(names, dir.base)
		exists = exists && !dir.gone
		if dir.base == protect.Packages {
			at.packages = dir
		}
	}
	slices.Reverse(names)
	at.path = strings.Join(names, "/")
	return at, exists
}

// below returns the place of the entry base in the folder id, and that folder's mode.
func (t *table) below(id uint64, base string) (at place, mode uint32, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	parent := t.nodes[id]
	if parent == nil {
		return at, 0, unix.ESTALE
	}
	at, exists := t.placeOf(parent, base)
	if !exists {
		return at, 0, unix.ENOENT
	}
	return at, parent.attr.Mode, nil
}

// A file is a snapshot of a node, taken when a request came.
type file struct {
	place
	node            *node
	identity        identity
	attr            fuse.Attr
	gone, displaced bool
	handles         []*handle
}

func (t *table) file(id uint64) (*file, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes[id]
	if n == nil {
		return nil, unix.ESTALE
	}
	at, exists := t.placeOf(n.parent, n.base)
	f := &file{place: at, node: n, identity: n.identity, attr: n.attr, gone: n.gone || !exists, displaced: n.displaced, handles: slices.Clone(n.handles)}
	if n.replacedFile != nil {
		f.handles = append(f.handles, n.replacedFile)
	}
	return f, nil
}

// find returns the node at a path, if the kernel knows one.
func (t *table) find(rel string) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.root
	for base := range strings.SplitSeq(rel, "/") {
		if n != nil && base != "." {
			n = n.children[base]
		}
	}
	return n
}

// folders returns the folders on the way to a place, outermost first.
func (t *table) folders(at place) (folders []identity) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for dir := at.parent; dir != nil && dir != t.root; dir = dir.parent {
		folders = append(folders, dir.identity)
	}
	slices.Reverse(folders)
	return folders
}

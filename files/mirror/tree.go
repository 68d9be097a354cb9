package mirror

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/replica"
)

// The two sides.
const host, guest = 0, 1

func other(s int) int { return 1 - s }

// A state is what a side's last listing has said of an entry. It is zero if there is none.
type state struct {
	stamp  uint64
	mode   uint32
	linked bool
}

func (s state) exists() bool   { return s.stamp != 0 }
func (s state) kind() uint32   { return s.mode & unix.S_IFMT }
func (s state) isFolder() bool { return s.kind() == unix.S_IFDIR }

// A node is one path.
type node struct {
	now [2]state
	// synced has each side's stamp at the last sync, and sum the checksum of the contents then.
	synced   [2]uint64
	sum      uint64
	children map[string]*node
	// pending is false if neither it nor anything below it has changed.
	pending bool
}

func (n *node) changed(s int) bool { return n.now[s].stamp != n.synced[s] }

// changedBelow reports whether a side has made or altered anything below n.
func (n *node) changedBelow(s int) bool {
	for _, child := range n.children {
		if child.pending && child.now[s].exists() && (child.changed(s) || child.changedBelow(s)) {
			return true
		}
	}
	return false
}

// markSynced treats both sides as in sync, so that neither is copied until it changes.
func (n *node) markSynced() {
	n.synced, n.sum = [2]uint64{n.now[host].stamp, n.now[guest].stamp}, 0
}

// each visits n and all below it.
func (n *node) each(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.each(visit)
	}
}

// count returns how many nodes are below n.
func (n *node) count() int {
	count := -1
	n.each(func(*node) { count++ })
	return count
}

// set records a side's state, and reports whether it differs from the known one.
func (n *node) set(s int, now state) bool {
	if n.now[s].stamp == now.stamp && n.now[s].kind() == now.kind() {
		return false
	}
	if n.now[s].isFolder() && !now.isFolder() {
		n.each(func(below *node) { below.now[s], below.pending = state{}, true })
	}
	n.now[s], n.pending = now, true
	return true
}

// prune removes the nodes that neither side has, and recomputes pending. It returns how many
// it removed.
func (n *node) prune() (removed int) {
	n.pending = n.changed(host) || n.changed(guest)
	for name, child := range n.children {
		if !child.pending {
			continue
		}
		if !child.now[host].exists() && !child.now[guest].exists() {
			removed += 1 + child.count()
			delete(n.children, name)
			continue
		}
		removed += child.prune()
		n.pending = n.pending || child.pending
	}
	return removed
}

// nodesTo returns the nodes on the way to path, and then its own, or nil if there is none.
func (m *Mirror) nodesTo(path string) []*node {
	outermost, below, _ := replica.Split(path)
	f := m.folders[outermost]
	if f == nil {
		return nil
	}
	nodes := []*node{&f.node}
	for name := range strings.SplitSeq(below, "/") {
		if below == "" {
			break
		}
		next := nodes[len(nodes)-1].children[name]
		if next == nil {
			return nil
		}
		nodes = append(nodes, next)
	}
	return nodes
}

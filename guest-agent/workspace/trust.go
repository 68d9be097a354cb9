//go:build linux

package workspace

import (
	"time"

	"golang.org/x/sys/unix"
)

// Outside node_modules the kernel asks about every file each time, so nothing
// depends on an event from the host. It may keep the names of folders: their
// nodes stand for whatever folder has the name, and each use is checked.
//
// Below node_modules it trusts names, missing names and attributes, until a
// [revoker] says otherwise. Contents are checked at each open.
const (
	folderLifetime = time.Second
	// briefLifetime is for what may change unheard, and longLifetime for the rest.
	briefLifetime = 3 * time.Second
	longLifetime  = time.Hour
)

// briefEnd allows for the time that an answer takes.
func briefEnd() time.Time { return time.Now().Add(briefLifetime + time.Second) }

// trustName returns how long the kernel may trust that a place has an entry of
// that kind, or with 0 has none.
func (t *table) trustName(at place, kind uint32, covered cover) time.Duration {
	switch {
	case at.packages == nil && at.overlay == nil && kind == unix.S_IFDIR:
		return folderLifetime
	case at.packages == nil:
		return 0
	case covered != uncovered:
		return longLifetime
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.briefNames = briefEnd()
	return briefLifetime
}

// trustAttr returns how long the kernel may trust what it is being told of n.
func (t *table) trustAttr(at place, n *node, st *unix.Statx_t, covered cover) time.Duration {
	if at.packages == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	n.trusted = true
	// A command may change the file under another name, which the kernel takes for another file.
	if covered == fileCovered && (st.Nlink < 2 || n.kind == unix.S_IFDIR) {
		n.briefAttr = time.Time{}
		return longLifetime
	}
	n.briefAttr = briefEnd()
	t.briefAttrs = n.briefAttr
	return briefLifetime
}

// A revocation is what the kernel must stop trusting.
type revocation struct {
	// names stands for all those not in use, and open has the paths of the files that are.
	names bool
	open  []string
	attrs []*node
}

// revoke ends the brief trust, or with all the rest as well.
func (t *table) revoke(all bool) (r revocation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	r.names = all || now.Before(t.briefNames)
	if !r.names && !now.Before(t.briefAttrs) {
		return r
	}
	t.briefNames, t.briefAttrs = time.Time{}, time.Time{}
	for _, n := range t.nodes {
		if all && n.trusted || now.Before(n.briefAttr) {
			r.attrs, n.briefAttr = append(r.attrs, n), time.Time{}
		}
		if r.names && n.trusted && n.kind != unix.S_IFDIR && len(n.handles) > 0 {
			if at, exists := t.placeOf(n.parent, n.base); exists {
				r.open = append(r.open, at.path)
			}
		}
	}
	return r
}

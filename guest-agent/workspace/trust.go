//go:build linux

package workspace

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/guest-agent/shares"
)

// Outside node_modules the kernel asks about every file each time, so nothing
// depends on an event from the host. It may keep the names of folders: their
// nodes stand for whatever folder has the name, and each use is checked.
//
// Below node_modules it trusts names, missing names and attributes for a few seconds,
// or until a command starts. Contents are checked at each open. Most commands
// reach a node_modules without the filter: see mounts.go.
const (
	folderLifetime  = time.Second
	packageLifetime = 3 * time.Second
	// lookupLifetime lets the attributes that come with a name serve the call that has looked
	// it up. The kernel rounds it up to its next tick or two, which take 4 ms each.
	lookupLifetime = time.Nanosecond
)

// trustName returns how long the kernel may trust that a place has an entry of
// that kind, or with 0 has none.
func (t *table) trustName(at place, kind uint32) time.Duration {
	if at.packages == nil && at.overlay == nil && kind == unix.S_IFDIR {
		return folderLifetime
	}
	return t.trustAttr(at)
}

// trustAttr returns how long the kernel may trust what it is being told of a place's file.
func (t *table) trustAttr(at place) time.Duration {
	if at.packages == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trustedUntil = time.Now().Add(packageLifetime + time.Second) // an answer takes time too
	return packageLifetime
}

// takeTrusted returns the nodes below node_modules and the paths of those that are open,
// unless the kernel trusts nothing any more.
func (t *table) takeTrusted() (nodes []*node, open []string, trusted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().After(t.trustedUntil) {
		return nil, nil, false
	}
	t.trustedUntil = time.Time{}
	for _, n := range t.nodes {
		if at, exists := t.placeOf(n.parent, n.base); at.packages != nil {
			if nodes = append(nodes, n); exists && n.kind != unix.S_IFDIR && len(n.handles) > 0 {
				open = append(open, at.path)
			}
		}
	}
	return nodes, open, true
}

// endTrust makes the kernel forget the names that are not in use, and look up the open
// files again. A folder's name may stay, since each use is checked.
//
// It does not use FUSE's own message for dropping a name. That waits for a
// lock which a command holds during a request, so a killed agent could never end.
func (r *replayer) endTrust() (err error) {
	nodes, open, trusted := r.nodes.takeTrusted()
	if trusted && !r.onThread(func() {
		err = shares.DropNames(r.root)
		for _, rel := range open {
			r.at(rel, func(at spot) { r.store.lookUpAgain(at.dir, at.base) })
		}
	}) {
		return errUnmounted
	}
	for _, n := range nodes {
		r.dropAttr(n)
	}
	if err != nil {
		return fmt.Errorf("drop what is cached of the project: %w", err)
	}
	return nil
}

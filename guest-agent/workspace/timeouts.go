//go:build linux

package workspace

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/guest-agent/shares"
)

// Outside node_modules the kernel caches no file's name or attributes, so correctness never
// depends on an event from the host. It may cache the names of folders, because a folder's
// node stands for whatever folder has that name now, and each use is checked.
//
// Below node_modules the kernel caches names, missing names and attributes for a few
// seconds, or until a command starts. Contents are checked at each open. Most commands reach
// a node_modules without the filter: see mounts.go.
const (
	folderLifetime  = time.Second
	packageLifetime = 3 * time.Second
	// lookupLifetime lets the attributes that come with a name serve the call that has looked
	// it up. The kernel rounds it up to its next tick or two, which take 4 ms each.
	lookupLifetime = time.Nanosecond
)

// entryTimeout returns how long the kernel may cache that a place has an entry of that kind.
// Kind 0 means a missing entry.
func (t *table) entryTimeout(at place, kind uint32) time.Duration {
	if at.packages == nil && at.overlay == nil && kind == unix.S_IFDIR {
		return folderLifetime
	}
	return t.attrTimeout(at)
}

// attrTimeout returns how long the kernel may cache the attributes of a place's file.
func (t *table) attrTimeout(at place) time.Duration {
	if at.packages == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cachedUntil = time.Now().Add(packageLifetime + time.Second) // an answer takes time too
	return packageLifetime
}

// takeCached returns the nodes below node_modules, and the paths of the open files among
// them. It reports false if the kernel's cache of them has expired anyway.
func (t *table) takeCached() (nodes []*node, open []string, cached bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().After(t.cachedUntil) {
		return nil, nil, false
	}
	t.cachedUntil = time.Time{}
	for _, n := range t.nodes {
		if at, exists := t.placeOf(n.parent, n.base); at.packages != nil {
			if nodes = append(nodes, n); exists && n.kind != unix.S_IFDIR && len(n.handles) > 0 {
				open = append(open, at.path)
			}
		}
	}
	return nodes, open, true
}

// invalidatePackages makes the kernel forget the cached names that are not in use, and look
// up the open files below node_modules again. A folder's name may stay, because each use is
// checked.
//
// It does not use FUSE's message for invalidating a name. That message waits for a lock
// which a command holds during a request, so a killed agent could never exit.
func (r *replayer) invalidatePackages() (err error) {
	nodes, open, cached := r.nodes.takeCached()
	if cached && !r.onThread(func() {
		err = shares.DropNames(r.root)
		for _, rel := range open {
			r.at(rel, func(at location) { r.store.lookUpAgain(at.dir, at.base) })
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

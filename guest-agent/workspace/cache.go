//go:build linux

package workspace

import (
	"time"

	"golang.org/x/sys/unix"
)

// Outside node_modules the kernel asks about every file each time, so nothing
// depends on an event from the host. It may keep the names of folders: their
// nodes stand for whatever folder has the name, and each use is checked.
const (
	folderLifetime = time.Second
	// packageLifetime is how long names, missing names and attributes below
	// node_modules are trusted. Contents are checked at each open.
	packageLifetime = 3 * time.Second
	// coarsestClock is the longest that a file system gives two changes the same time.
	coarsestClock = 2 * time.Second
)

// lifetime is how long the kernel may trust what it is now told of a place.
func (t *table) lifetime(at place) time.Duration {
	if at.packages == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trusted[at.packages] = time.Now().Add(packageLifetime + time.Second) // the answer takes time too
	return packageLifetime
}

// trustedPackages returns the node_modules with anything still trusted below them.
func (t *table) trustedPackages() (places []place) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for n, until := range t.trusted {
		if time.Now().Before(until) {
			at, _ := t.placeOf(n.parent, n.base)
			places = append(places, at)
		}
	}
	clear(t.trusted)
	return places
}

// A version stands for a file's contents. The zero value is no file.
type version struct {
	identity
	changed, modified unix.StatxTimestamp
	size              uint64
}

func versionOf(st *unix.Statx_t) version { return version{identify(st), st.Ctime, st.Mtime, st.Size} }

func timeOf(stamp unix.StatxTimestamp) time.Time { return time.Unix(stamp.Sec, int64(stamp.Nsec)) }

// keepsPages reports whether the kernel's pages outlive this open of the file.
// The caller holds the table's mutex.
func (n *node) keepsPages(st *unix.Statx_t) bool {
	before := n.cached
	n.cached = versionOf(st)
	if time.Since(timeOf(st.Ctime)) < coarsestClock {
		n.cached = version{} // another change could go unnoticed
	}
	return before == versionOf(st)
}

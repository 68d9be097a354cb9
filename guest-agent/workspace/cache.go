//go:build linux

package workspace

import (
	"sync"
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

// pages is what the kernel holds of a file's contents.
type pages int

const (
	noPages pages = iota
	stalePages
	currentPages
)

// opened records an open of the file st. The caller holds the table's mutex.
func (n *node) opened(st *unix.Statx_t) pages {
	before, first := n.cached, !n.everOpened
	n.cached, n.everOpened = versionOf(st), true
	if time.Since(timeOf(st.Ctime)) < coarsestClock {
		n.cached = version{} // another change could go unnoticed
	}
	switch {
	case first:
		return noPages
	case before == versionOf(st):
		return currentPages
	}
	return stalePages
}

// maxPreloaded is the size of the largest file that is sent along with its open.
const maxPreloaded = 128 << 10

var preloadBuffers = sync.Pool{New: func() any { return new([maxPreloaded]byte) }}

// preload puts a file that nobody has read yet in the page cache, which saves
// the request that would follow. It reports whether it did.
func (f *filter) preload(h *handle, size uint64) bool {
	if size > maxPreloaded {
		return false
	}
	buf := preloadBuffers.Get().(*[maxPreloaded]byte)
	defer preloadBuffers.Put(buf)
	n, err := unix.Pread(h.fd, buf[:size], 0)
	return err == nil && uint64(n) == size && f.server.InodeNotifyStoreCache(h.node.id, 0, buf[:n]).Ok()
}

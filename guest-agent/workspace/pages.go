//go:build linux

package workspace

import (
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// coarsestClock is the coarsest timestamp resolution of any file system. Two changes within
// it may get the same time.
const coarsestClock = 2 * time.Second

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

// opened records an open of the file st. The caller holds n.opening.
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

// isStable reports whether a file is small and has not changed lately, like most source files.
func isStable(st *unix.Statx_t) bool {
	return st.Size <= maxPreloaded && time.Since(timeOf(st.Ctime)) >= coarsestClock
}

// preload reports whether the page cache has a small file's contents, which saves the READ
// requests after an open. On the first open it fills the cache. On later opens it compares a
// checksum, because a write through a memory map need not change a file's times.
func (f *filter) preload(h *handle, size uint64, held pages) bool {
	if size > maxPreloaded {
		return false
	}
	buf := preloadBuffers.Get().(*[maxPreloaded]byte)
	defer preloadBuffers.Put(buf)
	_, _ = unix.FcntlInt(uintptr(h.fd), unix.F_SETFL, unix.O_NOATIME) // an open must not change atime; this fails unless we own the file
	n, err := unix.Pread(h.fd, buf[:size], 0)
	if err != nil || uint64(n) != size {
		return false
	}
	before := h.node.sum
	if h.node.sum = xxhash.Sum64(buf[:n]); held == noPages {
		return f.fillPages(h.node, buf[:n])
	}
	return held == currentPages && before == h.node.sum
}

//go:build linux

package workspace

import (
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
)

// A lock on one file may protect others, as SQLite's lock on a database protects its
// journal. The caches of all open files are therefore dropped when a lock is taken on the
// host, and written out before it is released there. Dependencies, and files with range
// locks of their own, are left out.

// protectedBy returns the open files that a lock on n may protect.
func (f *filter) protectedBy(n *node) (handles []*handle) {
	for _, h := range f.nodes.allHandles() {
		onHost := false
		_ = h.use(func(int) error { onHost = h.onHost; return nil }) // a closed file has nothing cached
		if onHost && (h.node == n || !f.locks.hasRanges(h.node) && !f.isDependency(h)) {
			handles = append(handles, h)
		}
	}
	return handles
}

func (f *filter) isDependency(h *handle) bool {
	file, err := f.nodes.file(h.node.id)
	return err == nil && (file.packages != nil || h.opener.policy.InDependencies(f.policyPath(file.path)))
}

func (l *locks) hasRanges(n *node) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tables[lockKey{node: n, purpose: control.OpenHostFile_RANGES}] != nil
}

// dropCaches lets commands see all that the host did before it gave up a lock on n.
func (f *filter) dropCaches(n *node) {
	handles := f.protectedBy(n)
	if f.store.caches {
		f.renaming.Lock()
		f.dropShareNames(handles) // or SQLite would write to a journal that the host has removed
		f.renaming.Unlock()
		for _, h := range handles {
			_ = h.use(func(fd int) error {
				_, _ = statWith(fd, "", unix.AT_STATX_FORCE_SYNC)
				return unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED)
			})
		}
	}
	f.dropAttr(n)
	f.dropPages(handles, func(h *handle) bool { return h.node == n || h.mapsWritably || h.stable || !f.directMaps })
}

// writeCaches writes the dirty pages of memory maps to the host. All other writes go there at once.
func (f *filter) writeCaches(n *node) {
	handles := f.protectedBy(n)
	f.dropPages(handles, func(h *handle) bool { return h.mapsWritably })
	if !f.store.caches {
		return
	}
	for _, h := range handles {
		_ = h.use(func(fd int) error { // in case the share's server has asked the kernel to delay writes
			return unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
		})
	}
}

// dropPages makes the kernel write out and forget its cached pages of the matching files, by
// opening each of them. FUSE's invalidation message would do the same, but it holds
// /dev/fuse open while it waits for the filter, so a killed agent could never exit.
func (f *filter) dropPages(handles []*handle, matches func(*handle) bool) {
	paths := map[string]bool{}
	for _, h := range handles {
		if file, err := f.nodes.file(h.node.id); matches(h) && err == nil && !file.gone {
			paths[file.path] = true
		}
	}
	if r := f.replayer.Load(); r != nil && len(paths) > 0 {
		r.onThread(func() {
			for rel := range paths {
				if fd, err := r.open(rel, unix.O_RDONLY|unix.O_NONBLOCK); err == nil {
					closeFD(fd)
				}
			}
		})
	}
}

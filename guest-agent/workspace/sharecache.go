//go:build linux

package workspace

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/guest-agent/shares"
)

// In a VM the store is a FUSE mount too, the VirtioFS share. The kernel keeps its
// names and attributes for as long as the host's server says, and on a Mac that
// server is Apple's. So the agent empties that cache between commands.

func isFUSE(fd int) bool {
	var disk unix.Statfs_t
	return unix.Fstatfs(fd, &disk) == nil && disk.Type == unix.FUSE_SUPER_MAGIC
}

// trackLookup is called before the share's path rel is looked up. It records that the kernel
// will cache the path, which costs the host a descriptor.
func (s *store) trackLookup(rel string) {
	if s.caches && rel != "." {
		s.used.Store(true)
		shares.Kernel.Use(s.root, rel)
	}
}

// retry wraps each system call that may use one of the host's descriptors. If the host has
// run out, it frees some and calls again.
func retry(call func() error) error { return shares.Kernel.Retry(call) }

// dropShareCache empties the kernel's cache of the share. It costs nothing if no name was
// looked up since the last call.
func (f *filter) dropShareCache() {
	if !f.store.caches || !f.store.used.Load() {
		return
	}
	f.renaming.Lock() // a name that a request is using would stay
	defer f.renaming.Unlock()
	f.store.used.Store(f.dropShareNames(f.nodes.allHandles()))
}

// dropShareNames drops the share's cached names, and looks up those of the open files again.
// It reports whether any file of the share is open. The caller holds f.renaming.
func (f *filter) dropShareNames(open []*handle) bool {
	_ = shares.DropNames(f.store.root) // fails if the sandbox did not make the mount
	// The names of open files stay in the cache, and so do the folders above them.
	held := f.namesInUse(open)
	for _, rel := range held {
		if dir, err := openBeneath(f.store.root, path.Dir(rel), unix.O_PATH|unix.O_DIRECTORY, 0); err == nil {
			f.store.lookUpAgain(dir, path.Base(rel))
			closeFD(dir)
		}
	}
	return len(held) > 0
}

// namesInUse returns the share's paths that open files keep cached, each folder before its
// contents. It asks the kernel for the paths, because a node may have followed a rename on
// the host that the share's cache has not seen.
func (f *filter) namesInUse(open []*handle) (names []string) {
	root := strings.TrimSuffix(f.store.pathOf(f.store.root), "/") + "/"
	for _, h := range open {
		_ = h.use(func(fd int) error {
			rel, inside := strings.CutPrefix(f.store.pathOf(fd), root)
			for ; inside && rel != "."; rel = path.Dir(rel) {
				names = append(names, rel)
			}
			return nil
		}) // a folder's handle has no descriptor
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// allHandles returns the open files, and those that are kept after a rename.
func (t *table) allHandles() (all []*handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range t.handles {
		all = append(all, h)
	}
	if t.replacedFiles == 0 {
		return all
	}
	for _, n := range t.nodes {
		if n.replacedFile != nil {
			all = append(all, n.replacedFile)
		}
	}
	return all
}

// pathOf returns the name under which the kernel knows the file that fd holds.
func (s *store) pathOf(fd int) string {
	name, _ := readLink(s.proc, procLink(fd))
	return name
}

// lookUp is statWith, but does not trust a cached name whose file the host has replaced or deleted.
func (s *store) lookUp(rel string, flags int) (unix.Statx_t, error) {
	st, err := s.statWith(rel, flags)
	if !s.caches || !errors.Is(err, unix.ESTALE) && (err != nil || st.Nlink > 0) {
		return st, err
	}
	_ = s.inParent(rel, func(dir int, base string) error { // the stat meets the same error
		s.lookUpAgain(dir, base)
		return nil
	})
	return s.statWith(rel, flags)
}

// lookUpAgain makes the kernel ask the FUSE server for a name, whatever it has cached. It
// tries to create a hard link from /proc there, which always fails, but only after a fresh
// lookup.
func (s *store) lookUpAgain(dir int, base string) { _ = unix.Linkat(s.proc, ".", dir, base, 0) }

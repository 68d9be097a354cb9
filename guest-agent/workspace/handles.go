//go:build linux

package workspace

import (
	"slices"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// A handle is a file or folder that a command has open. It carries the verdict
// of the open, since the kernel reads and writes pages in nobody's name.
type handle struct {
	node     *node
	opener   caller
	writable bool
	// mapsWritably says that the file is open for reading and writing, and unflushed that its closes go unheard.
	mapsWritably, unflushed bool
	// settled says that the file [isSettled] at the open, so that its reads use the page cache.
	settled  bool
	appender appender
	// plan, unless it is 0, judges each write.
	plan protect.Plan
	// shown, if not nil, stands in for the file's contents.
	shown []byte
	// gitLog says that the file is one of git's logs, open for reading, and so may hold a token.
	gitLog bool
	// secret says that the file is a held copy of one that the command may not read.
	secret bool
	// appends says that each write goes to the end, since the file is a log of git's with a token.
	// A command that could damage the URL around the token would then be shown it.
	appends bool

	// mu keeps a release from freeing the descriptor's number under a request.
	mu sync.RWMutex
	// fd is -1 for a folder, whose entries are taken when a listing starts.
	fd int
	// onHost is false for a file on the sandbox's disk: a held one, or one in a diskFolder.
	onHost  bool
	entries []fuse.DirEntry
}

func (h *handle) use(act func(fd int) error) error {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.fd < 0 {
		return unix.EBADF
	}
	return act(h.fd)
}

func (h *handle) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.fd >= 0 {
		closeFD(h.fd)
	}
	h.fd = -1
}

// handle returns a closed one for a number that it does not know.
func (t *table) handle(id uint64) *handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.handles[id]; h != nil {
		return h
	}
	return &handle{fd: -1}
}

// register numbers h, which has the file st open. It fails if the node has
// meanwhile followed its name to another file.
func (t *table) register(h *handle, st *unix.Statx_t) (id uint64, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.adopt(h.node, st) {
		return 0, unix.ESTALE
	}
	t.lastID++
	t.handles[t.lastID] = h
	h.node.handles = append(h.node.handles, h)
	return t.lastID, nil
}

func (t *table) release(id uint64) {
	t.mu.Lock()
	h := t.handles[id]
	if h != nil {
		delete(t.handles, id)
		h.node.handles = slices.DeleteFunc(h.node.handles, func(other *handle) bool { return other == h })
	}
	t.mu.Unlock()
	if h != nil {
		h.close()
	}
}

func (f *filter) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	h := f.nodes.handle(in.Fh)
	f.releaseLocks(h)
	h.appender.close()
	f.renaming.RLock() // so that dropShareCache finds the file either listed or closed
	defer f.renaming.RUnlock()
	f.nodes.release(in.Fh)
}

// writersOf returns the handles through which a command may write a file. It asks
// each descriptor, since one that was redirected holds another file than its node's.
func (t *table) writersOf(c *Command, file identity) []*handle {
	return slices.DeleteFunc(t.allHandles(), func(h *handle) bool {
		return !h.writable || h.opener.Command != c || h.use(func(fd int) error {
			if st, err := stat(fd, ""); err != nil || identify(&st) != file {
				return unix.ESTALE
			}
			return nil
		}) != nil
	})
}

// othersWriteBelow reports whether another command has a file of the host below dir open for writing.
func (t *table) othersWriteBelow(c *Command, dir string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range t.handles {
		if h.writable && h.opener.Command != c && h.node.overlay == nil && !h.opener.isEnded() {
			if at, exists := t.placeOf(h.node.parent, h.node.base); exists && within(protect.Fold(at.path), protect.Fold(dir)) {
				return true
			}
		}
	}
	return false
}

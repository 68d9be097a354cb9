//go:build linux

package workspace

import (
	"slices"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// A handle is a file or folder that a command has open. It keeps what was decided at the
// open, because the kernel's page cache reads and writes without naming a process.
type handle struct {
	node     *node
	opener   caller
	writable bool
	// mapsWritably says that the file is open for reading and writing, which a writable mmap
	// needs. noFlush says that the kernel sends no FLUSH request when the file is closed.
	mapsWritably, noFlush bool
	// stable says that the file was small and not recently changed at the open (see
	// [isStable]), so its reads use the page cache.
	stable   bool
	appender appender
	// plan is set if the file is one of git's plans, such as a rebase's todo list. Each write
	// is then checked.
	plan protect.Plan
	// redacted, if not nil, is what reads return instead of the file's contents.
	redacted []byte
	// gitLog says that the file is one of git's logs, open for reading, and so may hold a token.
	gitLog bool
	// secret says that the file is a held copy of one that the command may not read.
	secret bool
	// appends forces each write to the end of the file, which is a git log that contains a
	// token. A command that could damage the URL around the token would defeat the redaction.
	appends bool

	// mu keeps a release from closing fd while a request uses it.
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

// handle returns the handle with that ID, or a closed handle if the ID is unknown.
func (t *table) handle(id uint64) *handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.handles[id]; h != nil {
		return h
	}
	return &handle{fd: -1}
}

// register gives an ID to h, which has the file st open. It fails if h's node has meanwhile
// come to stand for another file.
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

// writersOf returns a command's writable handles of a file. It checks each descriptor rather
// than its node, because [move.redirectWriters] may have pointed the descriptor at another
// file.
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

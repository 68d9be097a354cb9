//go:build linux

package workspace

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
)

// An appender is the file that the helper keeps open on the host for one handle's appends.
type appender struct {
	mu   sync.Mutex
	file hostFile
	// of identifies the file that was opened. A partly held rename can switch the handle to a copy.
	of identity
	// failed says that the helper could not open the file, as when it has lost its name or its write permission.
	failed bool
}

// append writes data at the end of h's file, which fd has open. A write through the VM's
// share would go to the size that the guest last saw, and overwrite what the host has added
// since. The helper therefore appends on the host, except in dependency folders, which only
// one side writes.
func (f *filter) append(h *handle, fd int, data []byte) (int, error) {
	direct := func() (int, error) { return unix.Pwritev2(fd, [][]byte{data}, 0, unix.RWF_APPEND) }
	if !f.store.caches || !h.onHost || f.isDependency(h) {
		return direct()
	}
	a := &h.appender
	a.mu.Lock()
	defer a.mu.Unlock()
	if st, err := statWith(fd, "", unix.AT_STATX_DONT_SYNC); err == nil && identify(&st) != a.of {
		a.file.close()
		a.of, a.failed = identify(&st), false
	}
	a.failed = a.failed || f.openOnHost(&a.file, h.node, fd, control.OpenHostFile_APPEND) != nil
	refreshSize := func() { _, _ = statWith(fd, "", unix.AT_STATX_FORCE_SYNC) }
	if a.failed {
		refreshSize()
		return direct()
	}
	defer refreshSize()
	answer, err := a.file.ask(&control.LockRequest{Request: &control.LockRequest_Append{Append: data}})
	if n := int(answer.GetWritten()); n > 0 {
		return n, nil
	}
	return 0, err
}

func (a *appender) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.file.close()
}

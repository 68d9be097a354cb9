//go:build linux

package workspace

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

const (
	fsyncDataOnly = 1
	// maxCopy keeps one request short, and its count within the reply's 32 bits.
	maxCopy = 64 << 20
)

func (f *filter) Read(_ <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	h := f.nodes.handle(in.Fh)
	var n int
	err := h.use(func(fd int) (err error) {
		// A read without a lock owner fills the page cache, which every command shares.
		if h.gitLog && in.ReadFlags&fuse.READ_LOCKOWNER == 0 {
			if err := f.permitSharedRead(h, fd); err != nil {
				return err
			}
		}
		if h.redacted != nil {
			n = copy(buf, h.redacted[min(in.Offset, uint64(len(h.redacted))):])
			return nil
		}
		n, err = unix.Pread(fd, buf, int64(in.Offset))
		return err
	})
	if err != nil {
		return nil, fuse.ToStatus(err)
	}
	return fuse.ReadResultData(buf[:n]), fuse.OK
}

// modify runs act on an open file, and records the change.
func (f *filter) modify(h *handle, act func(fd int, at place) error) fuse.Status {
	f.ownChanges.writing.RLock()
	defer f.ownChanges.writing.RUnlock()
	return fuse.ToStatus(h.use(func(fd int) error {
		file, err := f.fileFor(h.opener, h.node.id)
		switch {
		case err != nil:
			return err
		case !h.onHost && !f.store.onDisk(file.path):
			defer h.opener.journal.heldChanged()
			return act(fd, file.place)
		case file.gone:
			return act(fd, file.place)
		}
		return f.record(h.opener, file.place, uncachedStat(fd, ""), func() error { return act(fd, file.place) })
	}))
}

func (f *filter) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	// The kernel's offset for an append is stale if the host has written since. Pages of a
	// memory map are never appends, even when they are written through an O_APPEND handle.
	h := f.nodes.handle(in.Fh)
	appends := h.appends || in.Flags&unix.O_APPEND != 0 && in.WriteFlags&fuse.WRITE_CACHE == 0
	var n int
	status := f.modify(h, func(fd int, at place) (err error) {
		if h.plan != 0 {
			f.planWrites.Lock()
			defer f.planWrites.Unlock()
			if !staysHarmless(h.plan, fd, data, in.Offset, appends) {
				return h.opener.refuse(protect.HarmfulPlan(f.policyPath(at.path)))
			}
		}
		if appends {
			n, err = f.append(h, fd, data)
		} else {
			n, err = unix.Pwrite(fd, data, int64(in.Offset))
		}
		return err
	})
	return uint32(max(n, 0)), status
}

// staysHarmless reports whether one of git's plan files, such as a rebase's todo list, would
// still be harmless after the write.
func staysHarmless(plan protect.Plan, fd int, data []byte, offset uint64, appends bool) bool {
	content, err := contentOf(fd)
	if appends {
		offset = uint64(len(content))
	}
	if err != nil || offset > uint64(len(content)) {
		return false
	}
	return plan.Harmless(append(append(content[:offset:offset], data...), content[min(int(offset)+len(data), len(content)):]...))
}

func (f *filter) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	h, sync := f.nodes.handle(in.Fh), unix.Fsync
	if in.FsyncFlags&fsyncDataOnly != 0 {
		sync = unix.Fdatasync
	}
	var mayBeHeld bool
	err := h.use(func(fd int) error {
		mayBeHeld = !h.onHost
		return sync(fd)
	})
	if err == nil && mayBeHeld {
		err = h.opener.syncHeld()
	}
	return fuse.ToStatus(err)
}

func (f *filter) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	h := f.nodes.handle(in.Fh)
	if h.plan != 0 || h.appends {
		return fuse.EPERM
	}
	return f.modify(h, func(fd int, _ place) error { return unix.Fallocate(fd, in.Mode, int64(in.Offset), int64(in.Length)) })
}

func (f *filter) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	h := f.nodes.handle(in.Fh)
	if h.redacted != nil {
		return fuse.EINVAL // as on a file system without SEEK_HOLE
	}
	return fuse.ToStatus(h.use(func(fd int) error {
		offset, err := unix.Seek(fd, int64(in.Offset), int(in.Whence))
		out.Offset = uint64(offset)
		return err
	}))
}

func (f *filter) CopyFileRange(_ <-chan struct{}, in *fuse.CopyFileRangeIn) (uint32, fuse.Status) {
	from, to := f.nodes.handle(in.FhIn), f.nodes.handle(in.FhOut)
	if from.redacted != nil || to.plan != 0 || to.appends {
		return 0, fuse.ENOTSUP // the kernel then reads and writes
	}
	// Holding two handles at once could deadlock with their releases.
	var source int
	if err := from.use(func(fd int) (err error) {
		source, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return err
	}); err != nil {
		return 0, fuse.ToStatus(err)
	}
	defer closeFD(source)
	var n int
	status := f.modify(to, func(fd int, _ place) (err error) {
		offIn, offOut := int64(in.OffIn), int64(in.OffOut)
		n, err = unix.CopyFileRange(source, &offIn, fd, &offOut, int(min(in.Len, maxCopy)), 0)
		return err
	})
	return uint32(max(n, 0)), status
}

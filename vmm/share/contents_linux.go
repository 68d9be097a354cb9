package share

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	fsyncDataOnly = 1
	// maxCopy keeps one request short, and its count within the reply's 32 bits.
	maxCopy = 64 << 20
)

func (fs *fileSystem) Read(_ <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	var n int
	err := fs.onHandle(in.Fh, func(fd int) (err error) {
		n, err = unix.Pread(fd, buf, int64(in.Offset))
		return err
	})
	if err != nil {
		return nil, fuse.ToStatus(err)
	}
	return fuse.ReadResultData(buf[:n]), fuse.OK
}

func (fs *fileSystem) Writev(_ <-chan struct{}, in *fuse.WriteIn, data [][]byte) (uint32, fuse.Status) {
	// The guest's offset for an append is stale if the host has written since.
	flags := 0
	if in.Flags&unix.O_APPEND != 0 {
		flags = unix.RWF_APPEND
	}
	var n int
	err := fs.onHandle(in.Fh, func(fd int) (err error) {
		n, err = unix.Pwritev2(fd, data, int64(in.Offset), flags)
		return err
	})
	return uint32(max(n, 0)), fuse.ToStatus(err)
}

// Flush has nothing to do, since no write is held back. ENOSYS tells the guest to stop asking.
func (fs *fileSystem) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

func (fs *fileSystem) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	if in.FsyncFlags&fsyncDataOnly != 0 {
		return fuse.ToStatus(fs.onHandle(in.Fh, unix.Fdatasync))
	}
	return fuse.ToStatus(fs.onHandle(in.Fh, unix.Fsync))
}

func (fs *fileSystem) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return fs.Fsync(cancel, in)
}

func (fs *fileSystem) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	return fuse.ToStatus(fs.onHandle(in.Fh, func(fd int) error {
		return unix.Fallocate(fd, in.Mode, int64(in.Offset), int64(in.Length))
	}))
}

func (fs *fileSystem) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	return fuse.ToStatus(fs.onHandle(in.Fh, func(fd int) error {
		offset, err := unix.Seek(fd, int64(in.Offset), int(in.Whence))
		out.Offset = uint64(offset)
		return err
	}))
}

func (fs *fileSystem) CopyFileRange(_ <-chan struct{}, in *fuse.CopyFileRangeIn) (uint32, fuse.Status) {
	// Holding two handles at once could deadlock with their releases.
	var source int
	if err := fs.onHandle(in.FhIn, func(fd int) (err error) {
		source, err = duplicate(fd)
		return err
	}); err != nil {
		return 0, fuse.ToStatus(err)
	}
	defer closeFD(source)
	var n int
	err := fs.onHandle(in.FhOut, func(fd int) (err error) {
		from, to := int64(in.OffIn), int64(in.OffOut)
		n, err = unix.CopyFileRange(source, &from, fd, &to, int(min(in.Len, maxCopy)), 0)
		return err
	})
	return uint32(max(n, 0)), fuse.ToStatus(err)
}

// ReadDir passes the host's own offsets on, so that a folder of any size takes
// no memory here, and entries may come and go during a listing.
func (fs *fileSystem) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	h, err := fs.handle(in.Fh)
	if err != nil {
		return fuse.ToStatus(err)
	}
	h.listing.Lock()
	defer h.listing.Unlock()
	return fuse.ToStatus(h.use(func(fd int) error {
		if _, err := unix.Seek(fd, int64(in.Offset), unix.SEEK_SET); err != nil {
			return err
		}
		// DirEntry.Parse casts each record to a struct with the longest name, so the buffer
		// needs spare room.
		buf := make([]byte, int(in.Size)+2*unix.NAME_MAX)
		n, err := unix.Getdents(fd, buf[:in.Size])
		for at := 0; at < n; {
			var entry fuse.DirEntry
			at += entry.Parse(buf[at:])
			entry.Ino = fs.guestInode(h.device, entry.Ino)
			if !out.AddDirEntry(entry) {
				break
			}
		}
		return err
	}))
}

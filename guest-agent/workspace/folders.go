//go:build linux

package workspace

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

func (f *filter) ReleaseDir(in *fuse.ReleaseIn) { f.nodes.release(in.Fh) }

func (f *filter) OpenDir(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return f.onFile(&in.InHeader, func(_ caller, dir *file) error {
		st, err := f.examine(dir)
		if err != nil {
			return err
		}
		if st.Mode&unix.S_IRUSR == 0 {
			return unix.EACCES
		}
		out.Fh, err = f.nodes.register(&handle{node: dir.node, fd: -1}, &st)
		return err
	})
}

// list passes the folder's entries to add, from the request's offset, until add has no more room.
func (f *filter) list(dir *file, in *fuse.ReadIn, add func(fuse.DirEntry) bool) (err error) {
	h := f.nodes.handle(in.Fh)
	h.mu.Lock()
	defer h.mu.Unlock()
	if !dir.gone && (in.Offset == 0 || h.entries == nil) {
		h.entries, err = dir.store.list(dir.path)
	}
	for i := in.Offset; i < uint64(len(h.entries)); i++ {
		entry := h.entries[i]
		entry.Ino, entry.Off = f.inode(dir.identity.device, entry.Ino), i+1
		if !add(entry) {
			break
		}
	}
	return err
}

func (f *filter) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.onFile(&in.InHeader, func(_ caller, dir *file) error { return f.list(dir, in, out.AddDirEntry) })
}

func (f *filter) FsyncDir(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	c, _ := f.commands.caller(in.Pid)
	dir, err := f.fileFor(c, in.NodeId)
	if err != nil || dir.gone {
		return fuse.ToStatus(err)
	}
	fd, err := dir.store.open(dir.path, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return fuse.ToStatus(err)
	}
	defer closeFD(fd)
	if err = unix.Fsync(fd); err == nil && c.Command != nil && (dir.overlay != nil || c.overlays[f].hasIn(dir.path)) {
		err = c.syncHeld()
	}
	return fuse.ToStatus(err)
}

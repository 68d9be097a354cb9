//go:build linux

package workspace

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

func (f *filter) Rename(_ <-chan struct{}, in *fuse.RenameIn, oldBase, newBase string) fuse.Status {
	// The remaining flag, RENAME_WHITEOUT, makes a device.
	if in.Flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return fuse.EINVAL
	}
	c, err := f.commands.caller(in.Pid)
	if err != nil {
		return fuse.ToStatus(err)
	}
	f.renaming.Lock()
	defer f.renaming.Unlock()
	from, err := f.below(in.NodeId, oldBase, toAlter)
	if err != nil {
		return fuse.ToStatus(err)
	}
	to, err := f.below(in.Newdir, newBase, toAlter)
	if err != nil {
		return fuse.ToStatus(err)
	}
	// As between two disks, the caller may copy instead.
	if f.store.isPrivate(from.path) != f.store.isPrivate(to.path) || f.store.holdsPrivate(from.path) || f.store.leadsToPrivate(to.path) {
		return fuse.EXDEV
	}
	return fuse.ToStatus(f.rename(c, from, to, uint(in.Flags)))
}

func (f *filter) rename(c caller, from, to place, flags uint) error {
	exchange := flags&unix.RENAME_EXCHANGE != 0
	source, err := f.store.stat(from.path)
	if err != nil {
		return err
	}
	if err := f.permitMove(c, from, to, &source); err != nil {
		return err
	}
	target, err := f.store.stat(to.path)
	replaces := err == nil
	switch {
	case exchange && replaces:
		err = f.permitMove(c, to, from, &target)
	case replaces:
		if _, err = c.permit(f.change(c, to, kindOf(&target))); err == nil && kindOf(&target) == unix.S_IFREG {
			err = f.restoreGitLog(c, from, to)
		}
	case !exchange:
		err = nil
	}
	if err != nil {
		return err
	}
	f.coverMove(from, to)
	if exchange {
		f.coverMove(to, from)
	}
	remains := -1
	if replaces && !exchange {
		remains, _ = f.store.open(to.path, unix.O_PATH, 0) // without it, an open that is under way starts again
	}
	err = f.store.inParent(from.path, func(oldDir int, oldBase string) error {
		return f.store.inParent(to.path, func(newDir int, newBase string) error {
			return unix.Renameat2(oldDir, oldBase, newDir, newBase, flags)
		})
	})
	if err != nil {
		closeFD(remains)
		return err
	}
	if remains >= 0 {
		f.nodes.keep(to, remains)
	}
	if !exchange {
		f.nodes.removed(to)
	}
	f.nodes.moved(from, to, exchange)
	for _, at := range []place{from, to} {
		if !at.watched() {
			continue
		}
		if st, err := f.store.stat(at.path); err == nil {
			f.echoes.movedTo(at, &st)
		} else {
			f.echoes.did(at, nil)
		}
	}
	return nil
}

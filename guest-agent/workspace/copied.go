//go:build linux

package workspace

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// Copies keeps the contents of node_modules folders on the sandbox's disk, of which the host has a copy.
type Copies interface {
	// Create makes an empty node_modules for rel, and returns its path relative to [Options.DiskDir].
	Create(rel string) (name string, err error)
	// Release asks the host to finish its copy and take the folder back. [Workspace.ShowHost]
	// is called before it returns.
	Release(rel string) error
}

// ShowCopied shows the folder name of [Options.DiskDir] in place of the host's node_modules at rel.
func (w *Workspace) ShowCopied(rel, name string) {
	w.project.replaceCopied(rel, &diskFolder{path: rel, name: name, copied: true})
}

// ShowHost undoes [Workspace.ShowCopied]. It uses no part of the mount, since a request may be waiting for it.
func (w *Workspace) ShowHost(rel string) { w.project.replaceCopied(rel, nil) }

func (f *filter) replaceCopied(rel string, folder *diskFolder) {
	f.renaming.Lock()
	defer f.renaming.Unlock()
	f.store.folders.set(rel, folder)
}

// madeFolder follows a mkdir. A node_modules that an install creates is kept on the
// sandbox's disk from the start. One that another command creates may be a test fixture, so
// it stays on the host, and is copied in if the host finds it later.
func (f *filter) madeFolder(c caller, at place, out *fuse.EntryOut) {
	d := f.store.folders
	folder, below := f.store.diskFolderOf(at.path)
	if folder == nil && d.copies != nil && c.policy.Install() && protect.MayStore(at.path, d.private) {
		if name, err := d.copies.Create(at.path); err == nil { // on an error, the host's folder is used
			folder = &diskFolder{path: at.path, name: name, copied: true}
			d.set(at.path, folder)
		}
	}
	if folder != nil && below == "" {
		f.mountSoon(folder, out)
	}
}

// releaseAt gives back to the host each node_modules at or below the entry that a request
// names, so that moving or removing the entry is an ordinary change to the host's folder.
// ifEmpty says that the request needs an empty folder: releaseAt then releases nothing if
// the folder has entries.
func (f *filter) releaseAt(in *fuse.InHeader, parent uint64, base string, ifEmpty bool) error {
	at, _, err := f.nodes.below(parent, base)
	if err != nil || at.packages != nil {
		return nil //nolint:nilerr // the request meets the same error
	}
	c, err := f.commands.caller(in.Pid)
	if err != nil {
		return err
	}
	for _, folder := range f.store.folders.list() {
		if !folder.copied || !within(protect.Fold(folder.path), protect.Fold(at.path)) {
			continue
		}
		if ifEmpty && !f.view(c).isEmpty(at.path) {
			return unix.ENOTEMPTY
		}
		rejoin := f.leaveReaders()
		err := f.store.folders.copies.Release(folder.path)
		if rejoin(); err != nil {
			return unix.EIO
		}
	}
	return nil
}

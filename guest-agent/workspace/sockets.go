//go:build linux

package workspace

import (
	"crypto/rand"
	"slices"

	"golang.org/x/sys/unix"
)

// A Mac's share may refuse to create a Unix socket, and the host could not connect to a VM's
// socket anyway. In a VM, each socket is therefore kept on the sandbox's disk, like a
// private folder, until the VM stops.

const (
	socketsDir = "sockets"
	maxSockets = 1024
)

// socketAt returns the socket that the sandbox's disk has at rel, if any.
func (s *store) socketAt(rel string) *diskFolder {
	if entry, below := s.diskFolderOf(rel); entry != nil && entry.socket && below == "" {
		return entry
	}
	return nil
}

func (d *diskFolders) sockets() []*diskFolder {
	return slices.DeleteFunc(d.list(), func(entry *diskFolder) bool { return !entry.socket })
}

// placeSocket gives a new socket its place on the sandbox's disk. Call undo if it is not made after all.
func (f *filter) placeSocket(at place) (undo func(), err error) {
	d := f.store.folders
	if !f.store.caches || !f.onHost(at) {
		return func() {}, nil
	}
	if _, err := f.store.stat(at.path); err == nil {
		return nil, unix.EEXIST
	}
	if len(d.sockets()) >= maxSockets {
		return nil, unix.ENOSPC
	}
	d.set(at.path, &diskFolder{path: at.path, name: socketsDir + "/" + rand.Text(), socket: true})
	return func() { d.set(at.path, nil) }, nil
}

// renameSocket renames a socket on the sandbox's disk. Some servers bind under a temporary
// name and then rename.
func (f *filter) renameSocket(c caller, from, to place, flags uint32) error {
	verdict, err := f.permit(c, to, f.change(c, to, unix.S_IFSOCK))
	switch {
	case err != nil:
		return err
	case !verdict.Lands() || flags&unix.RENAME_EXCHANGE != 0 || f.store.onDisk(to.path) && f.store.socketAt(to.path) == nil:
		return unix.EXDEV
	}
	if _, err := f.store.stat(to.path); err == nil && !f.store.sameOnHost(from.path, to.path) {
		if flags&unix.RENAME_NOREPLACE != 0 {
			return unix.EEXIST
		}
		if _, err := f.removeEntry(c, to, false, verdict); err != nil {
			return err
		}
	}
	f.store.moveSockets(from.path, to.path)
	f.nodes.removed(to, unix.S_IFSOCK)
	f.nodes.moved(from, to, unix.S_IFSOCK, false)
	return nil
}

// moveSockets updates the paths of the sockets at or below a path that has been renamed.
func (s *store) moveSockets(from, to string) {
	for _, socket := range s.folders.sockets() {
		if below, ok := s.cutFolded(socket.path, from); ok {
			s.folders.set(socket.path, nil)
			s.folders.set(to+below, &diskFolder{path: to + below, name: socket.name, socket: true})
		}
	}
}

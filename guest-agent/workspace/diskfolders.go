//go:build linux

package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// A diskFolder is a folder that commands see at path, but that is stored under name on the sandbox's disk.
type diskFolder struct {
	path, name string
	// copied is set for a node_modules, of which the host has a copy. Otherwise the folder is
	// private, and hides whatever the host has at that path.
	copied bool
	// socket says that this entry is not a folder but a Unix socket that a command has made.
	socket bool
	mountState
}

// diskFolders is the set of one filter's disk folders. The zero value is empty.
type diskFolders struct {
	root   int
	copies Copies
	// private never changes, and is sorted.
	private []string
	// byPath is a copy-on-write index of all. It has each folder under its case-folded path too.
	byPath atomic.Pointer[map[string]*diskFolder]
	mountTable

	// mu guards all, and each folder's mountState.
	mu  sync.Mutex
	all map[string]*diskFolder
}

func (d *diskFolders) open(opts Options) (err error) {
	const privateDir = "private"
	d.copies, d.mountPoint = opts.Copies, opts.Project.MountPoint
	for _, rel := range opts.Private {
		d.private = append(d.private, path.Clean(rel))
	}
	slices.Sort(d.private)
	for i, rel := range d.private {
		if !slices.ContainsFunc(d.private[:i], func(outer string) bool { return within(rel, outer) }) {
			d.set(rel, &diskFolder{path: rel, name: fmt.Sprintf("%s/%.16x", privateDir, sha256.Sum256([]byte(rel)))})
		}
	}
	sockets := filepath.Join(opts.DiskDir, socketsDir)
	if err := errors.Join(os.MkdirAll(filepath.Join(opts.DiskDir, privateDir), 0o700), os.RemoveAll(sockets), os.Mkdir(sockets, 0o700)); err != nil {
		return err
	}
	d.root, err = makeFolder(opts.DiskDir)
	return err
}

// set puts folder at rel. A nil folder removes the entry.
func (d *diskFolders) set(rel string, folder *diskFolder) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if old := d.all[rel]; old != nil {
		_ = d.unmount(old) // what it showed is about to be deleted
	}
	if d.all == nil {
		d.all = map[string]*diskFolder{}
	}
	if delete(d.all, rel); folder != nil {
		d.all[rel] = folder
	}
	byPath := map[string]*diskFolder{}
	for rel, folder := range d.all {
		byPath[protect.Fold(rel)] = folder
	}
	maps.Copy(byPath, d.all)
	d.byPath.Store(&byPath)
}

func (d *diskFolders) list() []*diskFolder {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.all))
}

// diskFolderOf returns the disk folder that is rel or contains it, if any, and the rest of rel.
func (s *store) diskFolderOf(rel string) (_ *diskFolder, below string) {
	byPath := s.folders.byPath.Load()
	for end := 1; byPath != nil && end <= len(rel); end++ {
		if end < len(rel) && rel[end] != '/' {
			continue
		}
		folder := (*byPath)[rel[:end]]
		if folder == nil {
			folder = (*byPath)[protect.Fold(rel[:end])]
		}
		if folder != nil && s.sameOnHost(folder.path, rel[:end]) {
			return folder, rel[end:]
		}
	}
	return nil, ""
}

func (s *store) onDisk(rel string) bool {
	folder, _ := s.diskFolderOf(rel)
	return folder != nil
}

func (s *store) isPrivate(rel string) bool {
	folder, _ := s.diskFolderOf(rel)
	return folder != nil && !folder.copied
}

// privateBelow returns the private folders and the sockets that would be below the shared folder dir.
func (s *store) privateBelow(dir string) (found []*diskFolder) {
	byPath := s.folders.byPath.Load()
	if byPath == nil {
		return nil
	}
	for rel, entry := range *byPath {
		if entry.copied || entry.path != rel {
			continue
		}
		if rest, ok := s.cutFolded(rel, dir); dir == "." || ok && rest != "" {
			found = append(found, entry)
		}
	}
	return found
}

// leadsToPrivate reports whether a private folder would be below the shared folder dir.
func (s *store) leadsToPrivate(dir string) bool {
	return slices.ContainsFunc(s.privateBelow(dir), func(entry *diskFolder) bool { return !entry.socket })
}

// containsPrivate reports whether a private folder exists below the shared folder dir, on
// the sandbox's disk or on the host. The host's hidden folder would become visible if dir
// were renamed. If sockets is set, a socket counts too.
func (s *store) containsPrivate(dir string, sockets bool) bool {
	return slices.ContainsFunc(s.privateBelow(dir), func(entry *diskFolder) bool {
		if entry.socket {
			return sockets
		}
		s.trackLookup(entry.path)
		fd, err := openBeneath(s.root, entry.path, unix.O_PATH, 0)
		if closeFD(fd); errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESTALE) {
			_, err = stat(s.folders.root, entry.name)
			return err == nil
		}
		return true
	})
}

// withPrivate adds dir's private folders and sockets to its listing, replacing the host's
// entries of those names.
func (s *store) withPrivate(dir string, entries []fuse.DirEntry) []fuse.DirEntry {
	for _, private := range s.privateBelow(dir) {
		if !s.sameOnHost(path.Dir(private.path), dir) {
			continue
		}
		base := path.Base(private.path)
		entries = slices.DeleteFunc(entries, func(entry fuse.DirEntry) bool { return s.sameOnHost(join(dir, entry.Name), join(dir, base)) })
		if st, err := stat(s.folders.root, private.name); err == nil {
			entries = append(entries, fuse.DirEntry{Name: base, Mode: kindOf(&st), Ino: st.Ino})
		}
	}
	return entries
}

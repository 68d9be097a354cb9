package watch

import (
	"errors"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Kind says what happened to a path.
type Kind uint8

// The kinds of change. An editor's atomic save is Renamed if the temporary file was seen,
// and otherwise Created.
const (
	Created Kind = iota
	Modified
	Removed
	Renamed
)

// A Change is one thing that happened on the host. Paths are relative to the project.
type Change struct {
	Path string
	Kind Kind
	// From is the earlier path of what was renamed.
	From string
	Dir  bool

	file identity
}

// An identity recognizes a file after a rename. The inode alone would not do, since a new
// file often reuses the inode of one that was just removed.
type identity struct {
	inode         uint64
	size, written int64
}

// maxEntries bounds a tree's memory, at about 100 bytes each.
const maxEntries = 500_000

// An entry is what was last seen of a file or a folder.
type entry struct {
	identity
	// changed is the ctime. It also differs after a chmod, or a write that reset the
	// modification time.
	changed int64
	// children is nil for a file.
	children map[string]*entry
}

// A tree finds changes by comparing the project with what it last saw. The
// system's events only say where to look. So every source gives the same
// changes, and none can name a file outside the project: folders are opened
// beneath the root, and no symlink is followed.
type tree struct {
	root    *os.Root
	top     *entry
	entries int
	// onFolderAdded is called before a new folder is read, and onFolderRemoved once it is gone.
	onFolderAdded, onFolderRemoved func(dir string)

	// lstat is replaced by tests, with one that folds names.
	lstat func(folder *os.File, name string) (unix.Stat_t, error)
	// listings last until the changes are taken.
	listings map[*entry]*listing

	changes []Change
	// firstScan is when the first scan began, and is zero once that has ended.
	firstScan time.Time
}

func newTree(root *os.Root) *tree {
	return &tree{
		root: root, top: &entry{children: map[string]*entry{}}, onFolderAdded: func(string) {}, onFolderRemoved: func(string) {},
		lstat: lstat, listings: map[*entry]*listing{},
	}
}

func lstat(folder *os.File, name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(int(folder.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// shallow folders are watched at their top level only. They hold most of a
// project's files, and nobody edits those by hand.
func shallow(dir string) bool { return path.Base(dir) == "node_modules" || path.Base(dir) == ".git" }

// find returns the folder at dir, if it is one that is watched.
func (t *tree) find(dir string) *entry {
	if dir == "." {
		return t.top
	}
	parent := t.find(path.Dir(dir))
	if parent == nil || shallow(path.Dir(dir)) {
		return nil
	}
	if found := parent.children[path.Base(dir)]; found != nil && found.children != nil {
		return found
	}
	return nil
}

// addAllFolders calls onFolderAdded for dir, and for each watched folder below it.
func (t *tree) addAllFolders(dir string, known *entry) {
	t.onFolderAdded(dir)
	for name, child := range known.children {
		if child.children != nil && !shallow(dir) {
			t.addAllFolders(path.Join(dir, name), child)
		}
	}
}

func (t *tree) open(dir string) (*os.File, error) {
	return t.root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
}

// check looks at one path. written says that the system saw a write to it,
// which may have come too soon after the last for its times to differ.
func (t *tree) check(file string, written bool) {
	dir := path.Dir(file)
	known := t.find(dir)
	if known == nil || file == "." {
		return
	}
	// If the folder is gone, its own event follows.
	if folder, err := t.open(dir); err == nil {
		defer folder.Close()
		if now, err := t.lstat(folder, path.Base(file)); err == nil && !known.children[path.Base(file)].wasWritten(&now) {
			file = t.respell(folder, known, file)
		}
		t.compare(folder, known, file, written, false)
	}
}

// scanFirst fills an empty tree. A command may start, and read files, before a long scan has
// reached them. So whatever has changed since start counts as modified, since there is nothing
// to compare it with. A deletion shows as a change of its folder.
func (t *tree) scanFirst(start time.Time) {
	t.firstScan = start
	t.scan(".", t.top)
	t.firstScan = time.Time{}
}

// scan looks at everything in and below the folder known, which is at dir.
func (t *tree) scan(dir string, known *entry) {
	folder, err := t.open(dir)
	if err != nil {
		return
	}
	defer folder.Close()
	// Check the inode, in case the folder was swapped for a symlink to another of the project's.
	var self unix.Stat_t
	if unix.Fstat(int(folder.Fd()), &self) != nil || (known != t.top && self.Ino != known.inode) {
		return
	}
	listed, err := list(folder)
	if err != nil {
		return
	}
	t.removeRespelled(dir, known, listed)
	for _, name := range listed.names {
		t.compare(folder, known, path.Join(dir, name), false, true)
	}
	for name := range known.children {
		if !listed.has[name] {
			t.compare(folder, known, path.Join(dir, name), false, true)
		}
	}
}

// compare brings one entry of a folder up to date. A new folder is always scanned, and with deep a known one too.
func (t *tree) compare(folder *os.File, parent *entry, file string, written, deep bool) {
	name := path.Base(file)
	before := parent.children[name]
	stat, err := t.lstat(folder, name)
	if err != nil {
		if before != nil && errors.Is(err, unix.ENOENT) {
			t.remove(parent, file)
		}
		return
	}
	now := entry{identity: identity{stat.Ino, stat.Size, stat.Mtim.Nano()}, changed: stat.Ctim.Nano()}
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if before != nil && (isDir != (before.children != nil) || (isDir && before.inode != now.inode)) {
		t.remove(parent, file)
		before = nil
	}
	switch {
	case before == nil && (t.full() || len(file) > maxPath):
	case before == nil:
		t.entries++
		parent.children[name] = &now
		if t.firstScan.IsZero() {
			t.note(Created, file, isDir, now.identity)
		} else if changed := time.Unix(0, now.changed); changed.After(t.firstScan) && !changed.After(time.Now()) && !shallow(file) {
			t.note(Modified, file, isDir, now.identity)
		}
		if isDir {
			now.children = map[string]*entry{}
		}
		if isDir && !shallow(path.Dir(file)) {
			t.onFolderAdded(file)
			t.scan(file, &now)
		}
	case isDir:
		if deep && !shallow(path.Dir(file)) {
			t.scan(file, before)
		}
	case before.inode != now.inode:
		*before = now
		t.note(Created, file, false, now.identity)
	case written || before.identity != now.identity || before.changed != now.changed:
		*before = now
		t.note(Modified, file, false, now.identity)
	}
}

// maxPath also bounds the depth, and so the descriptors that a scan holds.
const maxPath = 1024

func (t *tree) full() bool { return t.entries >= maxEntries }

func (t *tree) remove(parent *entry, file string) {
	gone := parent.children[path.Base(file)]
	for name := range gone.children {
		t.remove(gone, path.Join(file, name))
	}
	if gone.children != nil {
		t.onFolderRemoved(file)
	}
	t.entries--
	delete(parent.children, path.Base(file))
	t.note(Removed, file, gone.children != nil, gone.identity)
}

func (t *tree) note(kind Kind, file string, dir bool, id identity) {
	t.changes = append(t.changes, Change{Path: file, Kind: kind, Dir: dir, file: id})
}

// take returns the changes found since it was last called. A file that was renamed within
// its folder is one Renamed change. A renamed folder is reported as removed and created,
// with everything in it.
func (t *tree) take() []Change {
	removed := map[identity]int{}
	for i, change := range t.changes {
		if change.Kind == Removed && !change.Dir {
			removed[change.file] = i
		}
	}
	for i := range t.changes {
		change := &t.changes[i]
		if from, ok := removed[change.file]; ok && change.Kind == Created && !change.Dir && path.Dir(t.changes[from].Path) == path.Dir(change.Path) {
			change.Kind, change.From, t.changes[from].Path = Renamed, t.changes[from].Path, ""
			delete(removed, change.file)
		}
	}
	changes := slices.DeleteFunc(t.changes, func(change Change) bool { return change.Path == "" })
	t.changes = nil
	clear(t.listings)
	return changes
}

package replica

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
)

// A folder is one that a scan has seen.
type folder struct {
	parent   *folder
	children map[string]*folder
	inode    uint64
	// watch is the system's number for it, or 0.
	watch int
	// stale says that the folder may have changed since it was listed, and staleBelow that
	// one below it may have.
	stale, staleBelow bool
}

func (f *folder) invalidate() {
	f.stale = true
	for above := f.parent; above != nil; above = above.parent {
		above.staleBelow = true
	}
}

func (f *folder) invalidateAll() {
	f.stale, f.staleBelow = true, true
	for _, child := range f.children {
		child.invalidateAll()
	}
}

// invalidateNearest invalidates the folder dir below the top f, or else the nearest one above it that is known.
func (f *folder) invalidateNearest(dir string) {
	outermost, below, _ := Split(dir)
	known := f.children[outermost]
	if known == nil {
		return
	}
	for name := range strings.SplitSeq(below, "/") {
		if known.children[name] == nil {
			break
		}
		known = known.children[name]
	}
	known.invalidate()
}

func (f *folder) needsScan() bool { return f.stale || f.staleBelow }

// Changed reports whether a scan of these outermost folders would list anything. It looks at no file.
func (r *Replica) Changed(outermost []string) bool {
	if r.events != nil {
		r.events.collect()
	}
	return slices.ContainsFunc(outermost, func(path string) bool {
		known := r.top.children[path]
		return known == nil || known.needsScan()
	})
}

// Forget makes the next scan list all of an outermost folder.
func (r *Replica) Forget(outermost string) { r.drop(r.top, outermost) }

// Scan yields a listing of each folder that may have changed since the last scan, or of
// every folder if all is set.
func (r *Replica) Scan(outermost []string, all bool, yield func(*control.Listing) error) error {
	if r.watchRoot != "" && len(outermost) > 0 {
		r.events, r.watchRoot = newEvents(r.watchRoot, r.top), ""
	}
	if r.Changed(nil); all {
		r.top.invalidateAll()
	}
	for _, path := range outermost {
		if err := r.scanOutermost(path, yield); err != nil {
			r.top.invalidateAll()
			return err
		}
	}
	return nil
}

// scanOutermost always opens the folder, since no event tells of a rename above it.
func (r *Replica) scanOutermost(path string, yield func(*control.Listing) error) error {
	fd, err := r.open(path)
	if Vanished(err) {
		r.Forget(path)
		return yield(&control.Listing{Path: []byte(path), Missing: true})
	}
	var st unix.Stat_t
	if err == nil {
		defer unix.Close(fd)
		err = unix.Fstat(fd, &st)
	}
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return r.scan(r.child(r.top, path, st.Ino), path, fd, yield)
}

// child returns what is known of the folder that now has that name.
func (r *Replica) child(parent *folder, name string, inode uint64) *folder {
	known := parent.children[name]
	if known == nil || known.inode != inode {
		r.drop(parent, name)
		if known = (&folder{parent: parent, inode: inode, stale: true}); parent.children == nil {
			parent.children = map[string]*folder{}
		}
		parent.children[name] = known
	}
	return known
}

func (r *Replica) drop(parent *folder, name string) {
	gone := parent.children[name]
	if gone == nil {
		return
	}
	for name := range gone.children {
		r.drop(gone, name)
	}
	if r.events != nil {
		r.events.unwatch(gone)
	}
	delete(parent.children, name)
}

func (r *Replica) scan(f *folder, path string, fd int, yield func(*control.Listing) error) error {
	if f.stale {
		// The watch comes first, so that no change falls between the two.
		f.stale = r.events == nil || !r.events.watch(f, fd)
		entries, err := r.list(f, path, fd)
		if err != nil && !Vanished(err) {
			return &fs.PathError{Op: "list", Path: path, Err: err}
		}
		if err := yield(&control.Listing{Path: []byte(path), Entries: entries}); err != nil {
			return err
		}
	} else if !f.staleBelow {
		return nil
	}
	f.staleBelow = false
	for name, child := range f.children {
		if !child.needsScan() {
			continue
		}
		inner, err := openFolder(fd, name)
		switch {
		case err == nil:
			err = r.scan(child, path+"/"+name, inner, yield)
			unix.Close(inner)
		case Vanished(err) || errors.Is(err, unix.EACCES):
			err = nil
		default:
			err = &fs.PathError{Op: "open", Path: path + "/" + name, Err: err}
		}
		if err != nil {
			return err
		}
		f.staleBelow = f.staleBelow || child.needsScan()
	}
	return nil
}

// list also brings f's children up to date, and deletes what a write that was cut off has left.
func (r *Replica) list(f *folder, path string, fd int) ([]*control.Entry, error) {
	all, err := readNames(fd)
	if err != nil {
		return nil, err
	}
	entries, folders := make([]*control.Entry, 0, len(all)), map[string]bool{}
	for _, name := range all {
		if strings.HasPrefix(name, stagedPrefix) {
			_ = RemoveAll(fd, name) // the next listing tries again
		}
		st, err := statAt(fd, name)
		if err != nil && !Vanished(err) && !errors.Is(err, unix.EACCES) {
			return nil, err
		}
		if err != nil || !ValidName(name) || !Copies(modeOf(&st)) || isFinderFile(name, &st) {
			continue
		}
		isFolder := kindOf(&st) == unix.S_IFDIR
		entries = append(entries, &control.Entry{Name: []byte(name), Mode: modeOf(&st), Stamp: stampOf(&st), Linked: !isFolder && st.Nlink > 1})
		if isFolder && len(path)+1+len(name) <= MaxPath {
			r.child(f, name, st.Ino)
			folders[name] = true
		}
	}
	for name := range f.children {
		if !folders[name] {
			r.drop(f, name)
		}
	}
	return entries, nil
}

// isFinderFile reports whether an entry is the Finder's .DS_Store, which listings leave out.
// It would count as a change on the host, and bring back a package that the sandbox had
// removed.
func isFinderFile(name string, st *unix.Stat_t) bool {
	return name == protect.FinderFile && kindOf(st) == unix.S_IFREG
}

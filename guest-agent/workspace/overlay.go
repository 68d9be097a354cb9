//go:build linux

package workspace

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// maxOverrides bounds the agent's memory for one command.
const maxOverrides = 200_000

// overlayDisk is the folder on the sandbox's disk that holds every command's overrides.
type overlayDisk struct {
	dir  string
	root int
	last atomic.Uint64
}

func (d *overlayDisk) newName() string { return strconv.FormatUint(d.last.Add(1), 10) }

// An overlay has one command's own versions of some paths of one share. No other
// command sees them. The rest of the command's view is the host's folder.
type overlay struct {
	disk *overlayDisk
	// view is the store as the command sees it.
	view store
	// tag is a suffix that separates the overlay's files from the host's in the node table.
	tag string
	// adding lets one request at a time add or drop an override.
	adding sync.Mutex
	// listed caches the paths in the folder that hostSpelling last listed. It is guarded by adding.
	listed map[string]bool

	mu        sync.RWMutex
	overrides map[string]*override
	// inFolder has the names of each folder's overrides, and below counts those at any depth.
	inFolder map[string]map[string]bool
	below    map[string]int
	spelled  spellings
	// modes are those that the command has given to folders of the host.
	modes map[string]uint32
	// awaited has the paths whose open the kernel is about to retry. The kernel retries only
	// once, so these overrides must not be dropped before then, although they are still
	// unchanged.
	awaited sync.Map
}

// An override is the command's version of a path and everything below it. name is its file
// in the overlayDisk. If that file does not exist, the command has deleted the path.
type override struct {
	name string
	// secret says that it was copied from a file that the command may not read.
	secret bool
	// copyOf is set while this is only a filtered copy (see [filter.copyFiltered]) that the
	// command has not changed. It is the version of the host's file that was copied.
	copyOf version
}

func newOverlay(base *store, disk *overlayDisk) *overlay {
	o := &overlay{
		disk: disk, view: *base, tag: "/" + disk.newName(),
		overrides: map[string]*override{}, inFolder: map[string]map[string]bool{}, below: map[string]int{}, modes: map[string]uint32{},
		spelled: spellings{},
	}
	o.view.overlay = o
	return o
}

// find returns the outermost override that covers rel, and its path.
func (o *overlay) find(rel string) (found override, top string, ok bool) {
	if o == nil {
		return found, "", false
	}
	o.mu.RLock()
	defer o.mu.RUnlock()
	for end := 0; len(o.overrides) > 0 && end <= len(rel); end++ {
		if end < len(rel) && rel[end] != '/' {
			continue
		}
		if entry := o.overrides[rel[:end]]; entry != nil {
			return *entry, rel[:end], true
		}
		if o.below[rel[:end]] == 0 {
			break
		}
	}
	return found, "", false
}

func (o *overlay) hasBelow(dir string) bool {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.below[dir] > 0
}

// hasIn reports whether an entry of the folder itself is overridden.
func (o *overlay) hasIn(dir string) bool {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return len(o.inFolder[dir]) > 0
}

// set adds or replaces the override of rel. The caller holds o.adding.
func (o *overlay) set(rel string, entry override) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.overrides[rel] == nil {
		if len(o.overrides) >= maxOverrides {
			return unix.ENOSPC
		}
		dir := path.Dir(rel)
		if o.inFolder[dir] == nil {
			o.inFolder[dir] = map[string]bool{}
		}
		o.inFolder[dir][path.Base(rel)] = true
		o.count(rel, 1)
		if o.view.folds {
			o.spelled.add(rel)
		}
	}
	o.overrides[rel] = &entry
	return nil
}

func (o *overlay) count(rel string, change int) {
	for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
		o.below[dir] += change
	}
}

// drop lets the command see the host's rel again. The caller holds o.adding.
func (o *overlay) drop(rel string) {
	o.mu.Lock()
	entry := o.overrides[rel]
	if entry != nil {
		delete(o.overrides, rel)
		delete(o.inFolder[path.Dir(rel)], path.Base(rel))
		o.count(rel, -1)
	}
	o.mu.Unlock()
	if entry != nil {
		_ = os.RemoveAll(filepath.Join(o.disk.dir, entry.name)) // what is left goes at the next boot
	}
}

// paths returns the overridden paths, each folder before its contents. If changed is set, it
// leaves out the filtered copies that the command has only read.
func (o *overlay) paths(changed bool) (paths []string) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for rel, entry := range o.overrides {
		if !changed || entry.copyOf == (version{}) {
			paths = append(paths, rel)
		}
	}
	slices.Sort(paths)
	return paths
}

func (o *overlay) dropAll() {
	o.adding.Lock()
	defer o.adding.Unlock()
	for _, rel := range o.paths(false) {
		o.drop(rel)
	}
}

// adjust gives the host's folder st the mode that the command has given it.
func (o *overlay) adjust(rel string, st *unix.Statx_t) {
	if o == nil || kindOf(st) != unix.S_IFDIR {
		return
	}
	o.mu.RLock()
	mode, ok := o.modes[rel]
	o.mu.RUnlock()
	if _, _, overridden := o.find(rel); ok && !overridden {
		st.Mode = uint16(mode)
	}
}

// merge applies the overrides in dir to the host's listing of that folder.
func (o *overlay) merge(dir string, entries []fuse.DirEntry) []fuse.DirEntry {
	if _, _, inside := o.find(dir); o == nil || inside {
		return entries
	}
	if o.view.folds {
		entries = slices.DeleteFunc(entries, func(entry fuse.DirEntry) bool {
			_, _, overridden := o.find(o.view.respell(join(dir, entry.Name)))
			return overridden
		})
	}
	o.mu.RLock()
	defer o.mu.RUnlock()
	names := o.inFolder[dir]
	entries = slices.DeleteFunc(entries, func(entry fuse.DirEntry) bool { return names[entry.Name] })
	for base := range names {
		if st, err := stat(o.disk.root, o.overrides[join(dir, base)].name); err == nil {
			entries = append(entries, fuse.DirEntry{Name: base, Mode: kindOf(&st), Ino: st.Ino})
		}
	}
	return entries
}

// within reports whether rel is dir or lies below it.
func within(rel, dir string) bool {
	rest, ok := strings.CutPrefix(rel, dir)
	return ok && (rest == "" || rest[0] == '/')
}

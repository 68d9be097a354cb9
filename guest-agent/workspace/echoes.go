//go:build linux

package workspace

import (
	"path"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A record is kept for one to two generations, which end by age or by size.
const (
	generationAge  = time.Minute
	generationSize = 1 << 16
)

// watched reports whether the host reports changes at a place.
func (at place) watched() bool { return at.packages == nil || at.packages == at.parent }

// echoes remembers how commands have left each path. The host reports their
// changes like any other, and watchers have had those from the kernel already.
type echoes struct {
	// writing is held from a write until it is recorded.
	writing sync.RWMutex

	mu            sync.Mutex
	recent, older map[string]record
	since         time.Time
}

type record struct {
	state version
	// moved is when a folder came here, with all that it held.
	moved time.Time
}

// stateOf leaves out a folder's times, which follow its entries. With nil, it is no file.
func stateOf(st *unix.Statx_t) version {
	switch {
	case st == nil:
		return version{}
	case kindOf(st) == unix.S_IFDIR:
		return version{identity: identify(st), size: uint64(st.Mode)}
	}
	return versionOf(st)
}

// did records that a command has left st at a place, or nothing.
func (e *echoes) did(at place, st *unix.Statx_t) { e.add(at, record{state: stateOf(st)}) }

func (e *echoes) movedTo(at place, st *unix.Statx_t) {
	e.add(at, record{stateOf(st), timeOf(st.Ctime)})
}

func (e *echoes) add(at place, r record) {
	if !at.watched() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.recent) >= generationSize || time.Since(e.since) > generationAge {
		e.older, e.recent, e.since = e.recent, map[string]record{}, time.Now()
	}
	e.recent[at.path] = r
}

// isEcho reports whether rel, where st is now, is as a command has left it.
func (e *echoes) isEcho(rel string, st *unix.Statx_t) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r, ok := e.find(rel); ok {
		if r.state == stateOf(st) {
			return true
		}
		delete(e.recent, rel)
		delete(e.older, rel)
	}
	for dir := path.Dir(rel); st != nil && dir != "."; dir = path.Dir(dir) {
		if r, _ := e.find(dir); !timeOf(st.Ctime).After(r.moved) {
			return true
		}
	}
	return false
}

func (e *echoes) find(rel string) (record, bool) {
	if r, ok := e.recent[rel]; ok {
		return r, true
	}
	r, ok := e.older[rel]
	return r, ok
}

// survey returns what is at rel now, or nil, and whether that is a command's doing.
func (f *filter) survey(rel string) (st *unix.Statx_t, echo bool) {
	// No change is between its act and its record.
	f.renaming.Lock()
	defer f.renaming.Unlock()
	f.echoes.writing.Lock()
	defer f.echoes.writing.Unlock()
	_ = f.store.inParent(rel, func(dir int, base string) error {
		if f.store.caches {
			f.store.lookUpAgain(dir, base) // or a watcher could read the file that a save has replaced
		}
		found, err := statWith(dir, base, unix.AT_STATX_FORCE_SYNC)
		if err == nil {
			st = &found
		}
		return err
	}) // what cannot be reached is missing
	return st, f.store.onDisk(rel) || f.echoes.isEcho(rel, st)
}

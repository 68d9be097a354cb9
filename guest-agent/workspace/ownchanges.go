//go:build linux

package workspace

import (
	"path"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A record is kept for one to two generations. A generation ends when it reaches this age or size.
const (
	generationAge  = time.Minute
	generationSize = 1 << 16
)

// watched reports whether the host reports changes at a place.
func (at place) watched() bool { return at.packages == nil || at.packages == at.parent }

// ownChanges remembers the state in which commands left each path. The host's watcher
// reports the commands' changes like any other. Such an echo must not be replayed, because
// the kernel has already sent its inotify event.
type ownChanges struct {
	// writing is held from a write until it is recorded.
	writing sync.RWMutex

	mu            sync.Mutex
	recent, older map[string]record
	since         time.Time
}

type record struct {
	state version
	// moved is when a folder was renamed to this path, with all its contents.
	moved time.Time
}

// stateOf returns the state to compare for st, or the zero state for nil. A folder's times
// are left out, because they change with its entries.
func stateOf(st *unix.Statx_t) version {
	switch {
	case st == nil:
		return version{}
	case kindOf(st) == unix.S_IFDIR:
		return version{identity: identify(st), size: uint64(st.Mode)}
	}
	return versionOf(st)
}

// left records that a command has left the file st at a place. A nil st is a deletion.
func (e *ownChanges) left(at place, st *unix.Statx_t) { e.add(at, record{state: stateOf(st)}) }

func (e *ownChanges) movedTo(at place, st *unix.Statx_t) {
	e.add(at, record{stateOf(st), timeOf(st.Ctime)})
}

func (e *ownChanges) add(at place, r record) {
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

// isEcho reports whether rel, which st now describes, is still as a command left it.
func (e *ownChanges) isEcho(rel string, st *unix.Statx_t) bool {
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

func (e *ownChanges) find(rel string) (record, bool) {
	if r, ok := e.recent[rel]; ok {
		return r, true
	}
	r, ok := e.older[rel]
	return r, ok
}

// currentState returns what is at rel now, or nil, and whether a command left it that way.
func (f *filter) currentState(rel string) (st *unix.Statx_t, echo bool) {
	// These locks wait until every change that has been made is also recorded.
	f.renaming.Lock()
	defer f.renaming.Unlock()
	f.ownChanges.writing.Lock()
	defer f.ownChanges.writing.Unlock()
	_ = f.store.inParent(rel, func(dir int, base string) error {
		if f.store.caches {
			f.store.lookUpAgain(dir, base) // or a watcher could read the file that a save has replaced
		}
		found, err := statWith(dir, base, unix.AT_STATX_FORCE_SYNC)
		if err == nil {
			st = &found
		}
		return err
	}) // an error counts as a missing file
	return st, f.store.onDisk(rel) || f.ownChanges.isEcho(rel, st)
}
